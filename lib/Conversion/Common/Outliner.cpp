//===- Outliner.cpp - Move ops into functions, sharing equal ones ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Outliner.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::glu;

static llvm::hash_code hashBody(func::FuncOp function) {
  llvm::hash_code hash = hash_value(function.getFunctionType());
  function.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

/// Makes the values that `body` takes from elsewhere its arguments, after
/// `captured`, or copies of constants. Appends the former to `captured`.
static void isolate(Region &body, SmallVectorImpl<Value> &captured) {
  IRMapping inside;
  for (Value value : captured)
    inside.map(value, body.addArgument(value.getType(), value.getLoc()));
  // Region::isAncestor would climb into ops that are still being built.
  DenseSet<Region *> regions;
  body.getParentOp()->walk([&](Region *region) { regions.insert(region); });
  auto builder = OpBuilder::atBlockBegin(&body.front());
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands()) {
      Value value = operand.get();
      if (regions.contains(value.getParentRegion()))
        continue;
      if (!inside.contains(value) && matchPattern(value, m_Constant()))
        builder.clone(*value.getDefiningOp(), inside);
      if (!inside.contains(value)) {
        inside.map(value, body.addArgument(value.getType(), value.getLoc()));
        captured.push_back(value);
      }
      operand.set(inside.lookup(value));
    }
  });
}

Outliner::Outlined Outliner::outline(iterator_range<Block::iterator> ops,
                                     StringRef name, ValueRange leading) {
  Operation &first = *ops.begin();
  Location loc = first.getLoc();
  Block *source = first.getBlock();
  OpBuilder builder(loc.getContext());
  builder.setInsertionPoint(source, ops.end());

  OwningOpRef<func::FuncOp> candidate =
      func::FuncOp::create(loc, name, builder.getFunctionType({}, {}));
  Block *body = candidate->addEntryBlock();
  body->getOperations().splice(body->end(), source->getOperations(),
                               ops.begin(), ops.end());
  auto atEnd = OpBuilder::atBlockEnd(body);
  func::ReturnOp::create(atEnd, loc);
  SmallVector<Value> arguments(leading);
  isolate(candidate->getBody(), arguments);
  candidate->setType(builder.getFunctionType(body->getArgumentTypes(), {}));
  candidate->setPrivate();
  candidate->setNoInline(true);

  auto &similar = functionsByHash[hashBody(*candidate)];
  auto *equal = llvm::find_if(similar, [&](func::FuncOp function) {
    return OperationEquivalence::isRegionEquivalentTo(
        &function.getBody(), &candidate->getBody(),
        OperationEquivalence::IgnoreLocations);
  });
  bool isNew = equal == similar.end();
  func::FuncOp function = isNew ? candidate.release() : *equal;
  if (isNew) {
    symbols.insert(function);
    similar.push_back(function);
  }
  return {function, func::CallOp::create(builder, loc, function, arguments),
          isNew};
}

Outliner::Outlined Outliner::emitOutlined(OpBuilder &builder, StringRef name,
                                          function_ref<void()> emit) {
  Block *block = builder.getInsertionBlock();
  Block::iterator end = builder.getInsertionPoint();
  Operation *previous = end == block->begin() ? nullptr : &*std::prev(end);
  emit();
  return outline(
      {previous ? std::next(previous->getIterator()) : block->begin(), end},
      name);
}
