//===- Formula.cpp - The elements of a tensor as scalar arithmetic --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Formula.h"

#include "ScalarBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SmallSet.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;

int64_t Read::getRun() const {
  int64_t run = 0;
  for (const Position &index : indices)
    for (const Position::Digit &digit : index.getDigits())
      if (digit.axis == Axis::Feature)
        run = std::gcd(run, digit.divisor);
  return run;
}

bool Read::variesWith(Axis axis) const {
  return llvm::any_of(
      indices, [&](const Position &index) { return index.variesWith(axis); });
}

std::optional<View> Read::getView() const {
  if (!source)
    return std::nullopt;
  // Guess the view from the digits, then see whether it is right.
  View view{source, {}};
  std::optional<int64_t> run;
  llvm::SmallSet<Axis, 4> begun, finished;
  for (const Position &index : indices) {
    if (!index.isKnown())
      return std::nullopt;
    view.axes.push_back(Axis::Unit);
    for (const Position::Digit &digit : index.getDigits()) {
      begun.insert(digit.axis);
      if (digit.isLeading)
        finished.insert(digit.axis);
      view.axes.back() = digit.axis == Axis::Token ? Axis::Batch : digit.axis;
      if (digit.axis == Axis::Token)
        run = std::min(digit.divisor, run.value_or(digit.divisor));
    }
  }
  view.run = run.value_or(1);

  if (int64_t units = view.getSize(Axis::Unit); units > 1) {
    Position unit = Position::linearize(
        llvm::map_to_vector(view.getDims(Axis::Unit),
                            [&](int64_t dim) { return indices[dim]; }),
        view.getSizes(Axis::Unit));
    if (unit.getDigits().size() != 1)
      return std::nullopt;
    const Position::Digit &digit = unit.getDigits().front();
    if (digit.size != units)
      view.window = Window{unit.getOffset(), digit.stride, digit.size};
  }
  if (begun != finished ||
      locate(view, /*areRows=*/!variesWith(Axis::Batch)) != indices)
    return std::nullopt;
  return view;
}

DenseElementsAttr glu::getDense(Attribute constant, int64_t limit) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  if (!resource)
    return dyn_cast<DenseElementsAttr>(constant);
  bool isSplat;
  if (resource.size() > limit || resource.getElementType().isInteger(1) ||
      !DenseElementsAttr::isValidRawBuffer(resource.getType(),
                                           resource.getData(), isSplat))
    return nullptr;
  return DenseElementsAttr::getFromRawBuffer(resource.getType(),
                                             resource.getData());
}

Formula::Formula(Location loc) : builder(loc, loc.getContext()) {
  builder.setInsertionPointToEnd(&block);
}

Value Formula::read(Read read, Type type) {
  for (auto [known, argument] : llvm::zip_equal(reads, block.getArguments()))
    if (known.source == read.source && known.indices == read.indices &&
        argument.getType() == type)
      return argument;
  reads.push_back(std::move(read));
  return block.addArgument(type, builder.getLoc());
}

const Read *Formula::getRead(Value value) const {
  auto argument = dyn_cast<BlockArgument>(value);
  return argument ? &reads[argument.getArgNumber()] : nullptr;
}

Value Formula::getConstant(TypedAttr attr) {
  Value &constant = constants[attr];
  if (!constant)
    constant = arith::ConstantOp::create(builder, attr);
  return constant;
}

Value Formula::simplify(Operation *op) {
  SmallVector<OpFoldResult> folded;
  if (!llvm::all_of(op->getOperands(),
                    [](Value x) { return matchPattern(x, m_Constant()); }) ||
      failed(op->fold(folded)) || folded.empty())
    return deduplicate(op);
  auto attr = dyn_cast<Attribute>(folded[0]);
  if (!attr)
    matchPattern(cast<Value>(folded[0]), m_Constant(&attr));
  if (!isa_and_present<IntegerAttr, FloatAttr, DenseElementsAttr>(attr))
    return deduplicate(op);
  op->erase();
  return getConstant(cast<TypedAttr>(attr));
}

Value Formula::apply(Operation *op, ValueRange operands, Type type) {
  Operation *clone = builder.clone(*op);
  clone->setOperands(operands);
  clone->getResult(0).setType(type);
  return simplify(clone);
}

static void collect(Value value, llvm::SetVector<Value> &slice) {
  if (slice.contains(value))
    return;
  if (Operation *op = value.getDefiningOp())
    for (Value operand : op->getOperands())
      collect(operand, slice);
  slice.insert(value);
}

/// `value` and all that it depends on, each after its operands.
static llvm::SetVector<Value> getSlice(Value value) {
  llvm::SetVector<Value> slice;
  collect(value, slice);
  return slice;
}

SmallVector<Value> Formula::getInputs(Value value) {
  return llvm::filter_to_vector(getSlice(value), llvm::IsaPred<BlockArgument>);
}

DenseElementsAttr Formula::tabulate(Value value, Value input,
                                    DenseElementsAttr samples) {
  // Elementwise ops fold on whole tensors.
  IRMapping tables;
  tables.map(input, getConstant(samples));
  for (Value step : getSlice(value)) {
    if (step == input)
      continue;
    Operation *op = step.getDefiningOp();
    if (!op || !step.getType().isIntOrIndexOrFloat())
      return nullptr;
    ShapedType type = samples.getType().clone(step.getType());
    if (Attribute number; matchPattern(step, m_Constant(&number))) {
      tables.map(step, getConstant(DenseElementsAttr::get(type, number)));
      continue;
    }
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value x) { return tables.lookup(x); });
    tables.map(step, apply(op, operands, type));
  }
  DenseElementsAttr table;
  matchPattern(tables.lookup(value), m_Constant(&table));
  return table;
}

Value Formula::import(Value value,
                      function_ref<Value(BlockArgument)> getArgument) {
  IRMapping copies;
  for (Value step : getSlice(value)) {
    Operation *op = step.getDefiningOp();
    Value copy;
    if (!op)
      copy = getArgument(cast<BlockArgument>(step));
    else if (Attribute attr; matchPattern(op, m_Constant(&attr)))
      copy = getConstant(cast<TypedAttr>(attr));
    else
      copy =
          apply(op,
                llvm::map_to_vector(op->getOperands(),
                                    [&](Value x) { return copies.lookup(x); }),
                step.getType());
    if (!copy)
      return nullptr;
    copies.map(step, copy);
  }
  return copies.lookup(value);
}

Value Formula::emit(OpBuilder &b, Value value, ValueRange inputs) const {
  IRMapping mapping;
  mapping.map(getInputs(value), inputs);
  for (Value step : getSlice(value))
    if (Operation *op = step.getDefiningOp())
      b.clone(*op, mapping);
  return mapping.lookup(value);
}
