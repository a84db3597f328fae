//===- SizeEvaluator.cpp - Compute sizes ahead of a function --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SizeEvaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace mlir::glu;

/// The size of an address space. Sums of such sizes cannot overflow.
constexpr int64_t kMaxBufferBytes = int64_t(1) << 47;

bool SizeEvaluator::canClone(Operation *op) const {
  return op && (isMemoryEffectFree(op) || isa<memref::AllocOp>(op));
}

void SizeEvaluator::clone(Operation *op) {
  auto alloc = dyn_cast<memref::AllocOp>(op);
  if (!alloc) {
    b.clone(*op, clones);
    return;
  }
  Value nowhere = ub::PoisonOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getI8Type()), nullptr);
  auto sizes = llvm::map_to_vector(
      alloc.getDynamicSizes(), [&](Value size) { return clones.lookup(size); });
  clones.map(
      alloc.getResult(),
      memref::ViewOp::create(b, alloc.getType(), nowhere, b.value(0), sizes)
          .getResult());
}

/// What `op` and the ops within it take from outside.
static SmallVector<Value> getInputs(Operation *op) {
  SmallVector<Value> inputs;
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        inputs.push_back(operand);
  });
  return inputs;
}

// Not recursive: a size may be handed down through every layer of a model.
Value SizeEvaluator::evaluate(Value value) {
  auto isOpen = [&](Value input) {
    return !clones.contains(input) && !unknown.contains(input);
  };
  SmallVector<Value> stack{value};
  while (!stack.empty()) {
    Value current = stack.back();
    Operation *op = current.getDefiningOp();
    if (!isOpen(current)) {
      stack.pop_back();
      continue;
    }
    if (!canClone(op)) {
      unknown.insert(current);
      continue;
    }
    SmallVector<Value> inputs = getInputs(op);
    if (auto *open = llvm::find_if(inputs, isOpen); open != inputs.end())
      stack.push_back(*open);
    else if (llvm::any_of(inputs, [&](Value v) { return unknown.contains(v); }))
      unknown.insert(current);
    else
      clone(op);
  }
  return clones.lookupOrNull(value);
}

FailureOr<Index> SizeEvaluator::evaluateBytes(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  SmallVector<const void *> key{type.getAsOpaquePointer()};
  for (Value size : alloc.getDynamicSizes())
    key.push_back(size.getAsOpaquePointer());
  if (auto known = bytesByShape.find(key); known != bytesByShape.end())
    return known->second;

  Value bytes = b.value(getElementBytes(alloc, type.getElementType()));
  Value fits = arith::ConstantOp::create(b, b.getBoolAttr(true));
  auto requireAtMost = [&](Value value, int64_t limit) {
    fits = b.both(fits, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule,
                                                      value, b.value(limit)));
  };
  for (OpFoldResult size : alloc.getMixedSizes()) {
    Value factor =
        isa<Value>(size) ? evaluate(cast<Value>(size)) : b.value(b.index(size));
    if (!factor) {
      // The tiles of a loop are no larger than the tile size.
      FailureOr<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
          presburger::BoundType::UB, size, /*stopCondition=*/nullptr,
          /*closedUB=*/true);
      if (failed(bound))
        return alloc.emitError("the size of this tensor depends on data, but "
                               "must follow from the arguments' sizes");
      factor = b.value(*bound);
    }
    auto product = arith::MulUIExtendedOp::create(b, bytes, factor);
    bytes = product.getLow();
    requireAtMost(product.getHigh(), 0);
  }
  requireAtMost(bytes, kMaxBufferBytes);
  require(
      b, fits, GLU_OUT_OF_MEMORY,
      "an intermediate tensor has a negative size or is too large for memory");
  return bytesByShape[key] = b.index(bytes);
}
