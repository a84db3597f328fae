//===- Decoding.cpp - How a program computes a weight from codes ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decoding.h"

#include "Terms.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;

/// What `#glu.factor` allows.
constexpr int64_t kGroupStep = 16, kMaxGroup = 1 << 20;

namespace {
/// Matches a matrix on the assumption that a byte has `perByte` codes.
class DecodingMatcher {
public:
  DecodingMatcher(Dataflow &flow, const View &matrix, int64_t perByte,
                  Lookup *lookup)
      : flow(flow), matrix(matrix), lookup(lookup), perByte(perByte),
        units(matrix.window ? matrix.window->count
                            : matrix.getSize(Axis::Unit)),
        features(matrix.getSize(Axis::Feature)),
        formula(std::make_unique<Formula>(matrix.value.getLoc())) {}

  DecodingFinding run();

private:
  Value traceWeight(int64_t place);
  OrObstacle<Value> findByte(Value weight) const;
  Decoding describe(Value byte, const Terms &terms);

  Dataflow &flow;
  const View &matrix;
  Lookup *lookup;
  int64_t perByte, units, features;
  std::unique_ptr<Formula> formula;
};
} // namespace

/// The weight whose code is at `place` in its byte.
Value DecodingMatcher::traceWeight(int64_t place) {
  SmallVector<Position> indices = locate(matrix, /*areRows=*/lookup);
  glu::place(matrix, Axis::Feature,
             Position(Axis::Feature, features / perByte) * perByte + place,
             indices);
  return traceElement(flow, *formula, matrix.value, indices, lookup);
}

/// Whether `read` is of a matrix of integers, other than a mask.
static bool resemblesCodes(const Read &read, int64_t units) {
  if (!read.source)
    return false;
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(read.source));
  return type && type.getWidth() > 1 && read.variesWith(Axis::Feature) &&
         (units == 1 || read.variesWith(Axis::Unit));
}

/// The only input of `weight` that changes too often to be a factor.
OrObstacle<Value> DecodingMatcher::findByte(Value weight) const {
  SmallVector<Value> inputs = Formula::getInputs(weight);
  llvm::erase_if(inputs, [&](Value input) {
    return formula->getRead(input)->getRun() * perByte % kGroupStep == 0;
  });
  for (Value input : inputs)
    if (const Read *read = formula->getRead(input); !read->obstacle.empty())
      return Obstacle{read->obstacle.str(), read->source.getLoc()};
  if (inputs.size() != 1)
    return Obstacle{llvm::formatv("{0} tensors change within {1} features, "
                                  "where just the codes should",
                                  inputs.size(), kGroupStep),
                    matrix.value.getLoc()};

  Value byte = inputs.front(), source = formula->getRead(byte)->source;
  auto type = dyn_cast<IntegerType>(byte.getType());
  if (!type)
    return Obstacle{"the floats do not come from one code each, in order",
                    source.getLoc()};
  if (type.getWidth() > 8)
    return Obstacle{
        llvm::formatv("the codes are stored as {0}, not in bytes", Type(type)),
        source.getLoc()};
  return byte;
}

Decoding DecodingMatcher::describe(Value byte, const Terms &terms) {
  MLIRContext *context = byte.getContext();
  SmallVector<Value> operands{byte};
  SmallVector<FactorAttr> factors;
  for (const Term &term : terms.factors) {
    int64_t group = 0;
    for (Value input : Formula::getInputs(term.value))
      group = std::gcd(group, formula->getRead(input)->getRun() * perByte);
    if (group > kMaxGroup)
      group = std::gcd(group, kMaxGroup);
    operands.push_back(term.value);
    factors.push_back(
        FactorAttr::get(context, term.role, group, term.isUnsigned));
  }
  auto quantization = QuantizationAttr::get(
      context, terms.codes.type, factors, perByte, terms.codes.zero,
      terms.codes.table, matrix.getElementType());
  return {quantization,
          lookup ? lookup->count : matrix.getSize(Axis::Batch),
          units,
          features,
          std::move(formula),
          operands};
}

DecodingFinding DecodingMatcher::run() {
  if (features <= 0 || units <= 0 || features % perByte != 0)
    return {};
  if (lookup)
    *lookup = {};
  SmallVector<Value, 2> weights;
  for (int64_t place : llvm::seq(perByte))
    if (!weights.emplace_back(traceWeight(place)))
      return {};
  if (llvm::none_of(formula->getReads(), [&](const Read &read) {
        return resemblesCodes(read, units);
      }))
    return {};

  auto variesByRow = [&](Value input) {
    return formula->getRead(input)->variesWith(Axis::Token);
  };
  if (lookup &&
      (!lookup->index ||
       llvm::any_of(Formula::getInputs(weights.front()), variesByRow)))
    return {};

  OrObstacle<Value> found = findByte(weights.front());
  const Value *byte = std::get_if<Value>(&found);
  if (perByte == 2) {
    OrObstacle<Value> next = findByte(weights.back());
    const Value *nextByte = std::get_if<Value>(&next);
    if (!byte || !nextByte || *byte != *nextByte || weights[0] == weights[1])
      return {};
  }
  if (!byte)
    return {std::nullopt, std::get<Obstacle>(found)};

  SmallVector<Terms, 2> terms;
  for (auto [place, weight] : llvm::enumerate(weights)) {
    auto matchIn = [&, weight = weight](unsigned half) {
      return matchTerms(*formula, weight, *byte,
                        perByte == 2 ? std::optional(half) : std::nullopt);
    };
    OrObstacle<Terms> matched = matchIn(place);
    if (auto *obstacle = std::get_if<Obstacle>(&matched)) {
      if (perByte == 2 && std::holds_alternative<Terms>(matchIn(1 - place)))
        obstacle->reason = "the first code of a byte is not in its low half, "
                           "or the second not in its high half";
      return {std::nullopt, *obstacle};
    }
    terms.push_back(std::get<Terms>(matched));
  }
  if (!llvm::all_equal(terms))
    return {std::nullopt,
            Obstacle{"the two codes of a byte are decoded differently",
                     matrix.value.getLoc()}};
  return {describe(*byte, terms.front()), std::nullopt};
}

DecodingFinding glu::matchDecoding(Dataflow &flow, const View &matrix,
                                   Lookup *lookup) {
  Operation *op = matrix.value.getDefiningOp();
  if (!op || op->getNumOperands() == 0 ||
      !isKernelType(matrix.getElementType()) ||
      (!lookup && ShapedType::isDynamicShape(matrix.getShape())))
    return {};
  // Pairs come first, as their unpacked bytes would pass for single codes.
  DecodingFinding pairs =
      DecodingMatcher(flow, matrix, /*perByte=*/2, lookup).run();
  if (pairs.decoding || pairs.obstacle)
    return pairs;
  return DecodingMatcher(flow, matrix, /*perByte=*/1, lookup).run();
}
