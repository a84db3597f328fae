//===- Gather.cpp - Tensors whose rows are picked from a stack ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Gather.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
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

std::optional<Gather> glu::matchGather(Dataflow &flow, Formula &formula,
                                       const View &rows) {
  if (rows.has(Axis::Token))
    return std::nullopt;
  Gather gather;
  Value element = traceElement(flow, formula, rows.value,
                               locate(rows, /*areRows=*/true), &gather.lookup);
  if (!element || !gather.lookup.index)
    return std::nullopt;
  element = skipWidening(element);
  SmallVector<Value, 2> ofRow = gather.lookup.conditions;
  ofRow.push_back(gather.lookup.index);
  if (auto select = element.getDefiningOp<arith::SelectOp>();
      select && isNaN(select.getFalseValue())) {
    gather.isValid = ofRow.emplace_back(select.getCondition());
    element = skipWidening(select.getTrueValue());
  }

  const Read *read = formula.getRead(element);
  if (!read || !read->variesWith(Axis::Batch) ||
      !isKernelType(element.getType()) || !llvm::all_of(ofRow, [&](Value x) {
        return variesOnlyByRow(formula, x);
      }))
    return std::nullopt;
  std::optional<View> stack = read->getView();
  if (!stack || stack->has(Axis::Unit) != rows.has(Axis::Unit) ||
      stack->has(Axis::Feature) != rows.has(Axis::Feature))
    return std::nullopt;
  gather.stack = pickStack(flow, *stack);
  return gather;
}

bool glu::isGathered(Dataflow &flow, const View &rows) {
  Formula formula(rows.value.getLoc());
  return matchGather(flow, formula, rows).has_value();
}
