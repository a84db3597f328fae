//===- ScalarBuilder.cpp - The arithmetic of a region ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScalarBuilder.h"

#include "View.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;

static Type widen(Type type) {
  return isKernelType(type) ? Float32Type::get(type.getContext()) : type;
}

/// Rounds a float to `type`, and leaves an integer alone.
static TypedAttr convert(TypedAttr attr, Type type) {
  auto number = dyn_cast<FloatAttr>(attr);
  if (!number)
    return attr;
  APFloat value = number.getValue();
  bool losesInfo;
  value.convert(cast<FloatType>(type).getFloatSemantics(),
                APFloat::rmNearestTiesToEven, &losesInfo);
  return FloatAttr::get(type, value);
}

ScalarBuilder::ScalarBuilder(Location loc)
    : block(std::make_unique<Block>()), builder(loc, loc.getContext()) {
  builder.setInsertionPointToEnd(block.get());
}

Value ScalarBuilder::addArgument(Type type) {
  Value argument = block->addArgument(type, builder.getLoc());
  if (type == widen(type))
    return argument;
  return arith::ExtFOp::create(builder, widen(type), argument);
}

Value ScalarBuilder::getConstant(TypedAttr attr) {
  Value &constant = constants[attr];
  if (!constant) {
    constant = arith::ConstantOp::create(builder,
                                         convert(attr, widen(attr.getType())));
    written[constant] = attr;
  }
  return constant;
}

bool ScalarBuilder::isRounded(Value value, double exact) const {
  FloatAttr attr = getWritten(value);
  return attr && attr == FloatAttr::get(attr.getType(), exact);
}

Value glu::deduplicate(Operation *op) {
  for (Operation *other : op->getOperand(0).getUsers()) {
    if (other != op && OperationEquivalence::isEquivalentTo(
                           op, other, OperationEquivalence::exactValueMatch,
                           /*markEquivalent=*/nullptr,
                           OperationEquivalence::IgnoreLocations)) {
      op->erase();
      return other->getResult(0);
    }
  }
  return op->getResult(0);
}

Value ScalarBuilder::apply(Operation *op, ValueRange operands) {
  Type type = getElementTypeOrSelf(op->getResult(0));
  Type sourceType = getElementTypeOrSelf(op->getOperand(0));
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if ((rounding && rounding.getRoundingmode()) ||
      (isa<arith::BitcastOp>(op) &&
       (type != widen(type) || sourceType != widen(sourceType))))
    return nullptr;
  if (FloatAttr constant = getWritten(operands[0]); constant && rounding)
    return getConstant(convert(constant, type));
  if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
      widen(type) == widen(sourceType))
    return operands[0];

  Operation *clone = builder.clone(*op);
  clone->setOperands(operands);
  clone->getResult(0).setType(widen(type));
  SmallVector<OpFoldResult> folded;
  if (llvm::all_of(operands, [&](Value x) { return written.contains(x); }) &&
      succeeded(clone->fold(folded)) && !folded.empty())
    if (auto attr =
            dyn_cast_if_present<TypedAttr>(dyn_cast<Attribute>(folded[0])))
      return getConstant(convert(attr, type));
  return nameActivation(*this, deduplicate(clone));
}

DenseSet<Value> ScalarBuilder::getNeeded(Value result) const {
  DenseSet<Value> needed{result};
  for (Operation &op : llvm::reverse(*block))
    if (needed.contains(op.getResult(0)))
      needed.insert_range(op.getOperands());
  return needed;
}

SmallVector<unsigned> ScalarBuilder::getUsedArguments(Value result) const {
  DenseSet<Value> needed = getNeeded(result);
  return llvm::filter_to_vector(
      llvm::seq(block->getNumArguments()),
      [&](unsigned i) { return needed.contains(block->getArgument(i)); });
}

std::unique_ptr<Block> ScalarBuilder::extract(ArrayRef<unsigned> positions,
                                              Value result, Type type) const {
  auto body = std::make_unique<Block>();
  auto b = ImplicitLocOpBuilder(builder.getLoc(), type.getContext());
  b.setInsertionPointToEnd(body.get());
  IRMapping mapping;
  for (unsigned position : positions) {
    Value argument = block->getArgument(position);
    mapping.map(argument, body->addArgument(argument.getType(), b.getLoc()));
  }
  DenseSet<Value> needed = getNeeded(result);
  for (Operation &op : *block)
    if (needed.contains(op.getResult(0)))
      b.clone(op, mapping);

  result = mapping.lookup(result);
  if (result.getType() != type)
    result = arith::TruncFOp::create(b, type, result);
  YieldOp::create(b, result);
  return body;
}
