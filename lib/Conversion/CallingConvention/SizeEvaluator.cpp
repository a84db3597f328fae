//===- SizeEvaluator.cpp - Compute sizes ahead of a function --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SizeEvaluator.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Interfaces/ValueBoundsOpInterface.h"

using namespace mlir;
using namespace mlir::glu;

/// The size of an address space. Sums of such sizes cannot overflow.
constexpr int64_t kMaxBufferBytes = int64_t(1) << 47;

/// What `value` is computed from, or nothing if that involves memory.
static std::optional<SmallVector<Value>> getInputs(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto branch = dyn_cast_if_present<scf::IfOp>(op);
      branch && !isMemoryEffectFree(op)) {
    unsigned result = cast<OpResult>(value).getResultNumber();
    return SmallVector<Value>{branch.getCondition(),
                              branch.thenYield().getOperand(result),
                              branch.elseYield().getOperand(result)};
  }
  if (!op || !(isMemoryEffectFree(op) || isa<memref::AllocOp>(op)))
    return std::nullopt;
  SmallVector<Value> inputs;
  op->walk([&](Operation *nested) {
    for (Value operand : nested->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        inputs.push_back(operand);
  });
  return inputs;
}

void SizeEvaluator::clone(Value value, ArrayRef<Value> inputs) {
  Operation *op = value.getDefiningOp();
  if (isMemoryEffectFree(op)) {
    b.clone(*op, clones);
    return;
  }
  auto known = llvm::map_to_vector(
      inputs, [&](Value input) { return clones.lookup(input); });
  if (isa<scf::IfOp>(op))
    return clones.map(
        value, b.createOrFold<arith::SelectOp>(known[0], known[1], known[2]));
  Value nowhere = ub::PoisonOp::create(
      b, MemRefType::get(ShapedType::kDynamic, b.getI8Type()), nullptr);
  clones.map(value, memref::ViewOp::create(b, value.getType(), nowhere,
                                           b.value(0), known)
                        .getResult());
}

// Not recursive: a size may be handed down through every layer of a model.
Value SizeEvaluator::evaluate(Value value) {
  auto isOpen = [&](Value input) {
    return !clones.contains(input) && !unknown.contains(input);
  };
  SmallVector<Value> stack{value};
  while (!stack.empty()) {
    Value current = stack.back();
    if (!isOpen(current)) {
      stack.pop_back();
      continue;
    }
    std::optional<SmallVector<Value>> inputs = getInputs(current);
    if (!inputs || llvm::any_of(*inputs, [&](Value input) {
          return unknown.contains(input);
        }))
      unknown.insert(current);
    else if (auto *open = llvm::find_if(*inputs, isOpen); open != inputs->end())
      stack.push_back(*open);
    else
      clone(current, *inputs);
  }
  return clones.lookupOrNull(value);
}

Value SizeEvaluator::evaluateBound(OpFoldResult size) {
  auto value = dyn_cast<Value>(size);
  if (Value exact = value ? evaluate(value) : b.value(b.index(size)))
    return exact;
  // The tiles of a loop are no larger than the tile size.
  FailureOr<int64_t> bound = ValueBoundsConstraintSet::computeConstantBound(
      presburger::BoundType::UB, size, /*stopCondition=*/nullptr,
      /*closedUB=*/true);
  if (succeeded(bound))
    return b.value(*bound);
  if (auto smaller = value.getDefiningOp<arith::MinSIOp>())
    for (Value operand : smaller->getOperands())
      if (Value limit = evaluateBound(operand))
        return limit;
  return nullptr;
}

FailureOr<Index> SizeEvaluator::evaluateBytes(memref::AllocOp alloc) {
  MemRefType type = alloc.getType();
  SmallVector<const void *> key{type.getAsOpaquePointer()};
  for (Value size : alloc.getDynamicSizes())
    key.push_back(size.getAsOpaquePointer());
  if (auto known = bytesByShape.find(key); known != bytesByShape.end())
    return known->second;

  Value bytes = b.value(getElementBytes(type.getElementType()));
  Value fits = arith::ConstantOp::create(b, b.getBoolAttr(true));
  auto requireAtMost = [&](Value value, int64_t limit) {
    fits = b.both(fits, b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ule,
                                                      value, b.value(limit)));
  };
  for (OpFoldResult size : alloc.getMixedSizes()) {
    Value factor = evaluateBound(size);
    if (!factor)
      return alloc.emitError("the size of this tensor depends on data, but "
                             "must follow from the arguments' sizes");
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
