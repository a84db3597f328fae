//===- Gather.cpp - Tensors whose rows are picked from a stack ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gather.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

static Value skipWidening(Value value) {
  auto widened = value.getDefiningOp<arith::ExtFOp>();
  return widened ? widened.getIn() : value;
}

static bool isNaN(Value value) {
  FloatAttr number;
  return matchPattern(value, m_Constant(&number)) && number.getValue().isNaN();
}

static bool variesOnlyByRow(const Formula &formula, Value value) {
  return llvm::all_of(Formula::getInputs(value), [&](Value input) {
    const Read *read = formula.getRead(input);
    return read->source && !read->variesWith(Axis::Batch) &&
           !read->variesWith(Axis::Unit) && !read->variesWith(Axis::Feature);
  });
}

/// The best tensor to read `stack` from.
static View pickStack(Dataflow &flow, const View &stack) {
  SmallVector<View> sources = getSources(flow, stack);
  llvm::erase_if(sources, [](const View &source) {
    return source.repeats.any() || source.run != 1 || source.has(Axis::Token) ||
           source.axes.empty();
  });
  return pickMatrix(sources);
}

static std::optional<Gather> matchFloats(Dataflow &flow, Formula &formula,
                                         const View &rows) {
  Gather gather;
  Value element = traceElement(flow, formula, rows.value,
                               locate(rows, /*areRows=*/true), &gather.lookup);
  if (!element)
    return std::nullopt;
  element = skipWidening(element);
  if (auto select = element.getDefiningOp<arith::SelectOp>();
      select && isNaN(select.getFalseValue())) {
    gather.isValid = select.getCondition();
    element = skipWidening(select.getTrueValue());
  }

  const Read *read = formula.getRead(element);
  if (!read || !read->variesWith(Axis::Batch) ||
      !isKernelType(element.getType()))
    return std::nullopt;
  std::optional<View> stack = read->getView();
  if (!stack || stack->has(Axis::Unit) != rows.has(Axis::Unit) ||
      stack->has(Axis::Feature) != rows.has(Axis::Feature))
    return std::nullopt;
  gather.stack = pickStack(flow, *stack);
  return gather;
}

static std::optional<Gather> matchQuantized(Dataflow &flow, Formula &formula,
                                            const View &rows) {
  Gather gather{rows, {}, nullptr, std::nullopt};
  if (rows.has(Axis::Feature))
    gather.decoding = matchDecoding(flow, rows, &gather.lookup).decoding;
  if (!gather.decoding)
    return std::nullopt;
  auto import = [&](Value &value) {
    value = formula.import(value, [&](BlockArgument input) {
      return formula.read(*gather.decoding->formula->getRead(input),
                          input.getType());
    });
  };
  import(gather.lookup.index);
  llvm::for_each(gather.lookup.conditions, import);
  return gather;
}

std::optional<Gather> glu::matchGather(Dataflow &flow, Formula &formula,
                                       const View &rows) {
  if (rows.has(Axis::Token))
    return std::nullopt;
  std::optional<Gather> gather = matchFloats(flow, formula, rows);
  if (!gather)
    gather = matchQuantized(flow, formula, rows);
  auto isOfRow = [&](Value x) { return !x || variesOnlyByRow(formula, x); };
  if (!gather || !isOfRow(gather->lookup.index) || !isOfRow(gather->isValid) ||
      !llvm::all_of(gather->lookup.conditions, isOfRow))
    return std::nullopt;
  return gather;
}

bool glu::isGathered(Dataflow &flow, const View &rows) {
  Formula formula(rows.value.getLoc());
  SmallVector<Position> indices = locate(rows, /*areRows=*/true);
  // One feature will do, and leads through any unpacking of codes.
  if (rows.has(Axis::Unit))
    for (int64_t dim : rows.getDims(Axis::Feature))
      indices[dim] = 0;
  Lookup lookup;
  traceElement(flow, formula, rows.value, indices, &lookup);
  return lookup.index && variesOnlyByRow(formula, lookup.index) &&
         llvm::none_of(formula.getReads(), [](const Read &read) {
           return read.variesWith(Axis::Batch) && read.variesWith(Axis::Token);
         });
}

std::optional<Obstacle> glu::checkGatherSizes(Dataflow &flow,
                                              const View &matrices) {
  View origin = getSources(flow, matrices).back();
  auto gather = origin.value.getDefiningOp<linalg::GenericOp>();
  if (!gather || flow.isTransparent(gather))
    return std::nullopt;
  auto extract = gather.getBlock()
                     ->getTerminator()
                     ->getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract.getIndices().size() < 3 ||
      !extract.getIndices()[0].getDefiningOp<arith::IndexCastOp>())
    return std::nullopt;
  int64_t experts = extract.getTensor().getType().getDimSize(0);
  SmallVector<int64_t> units = origin.getSizes(Axis::Unit);
  if (ShapedType::isDynamic(experts))
    return Obstacle{"the number of experts is dynamic", gather.getLoc()};
  if (experts == 1)
    return Obstacle{"there is just one expert", gather.getLoc()};
  if (units.size() > 1 && ShapedType::isDynamic(units.front()))
    return Obstacle{"the number of choices is dynamic", gather.getLoc()};
  return std::nullopt;
}
