//===- ParallelLoops.cpp - Parallel loops on the caller's threads ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ParallelLoops.h"

#include "AbiBuilder.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::glu;

/// Moves the body of `loop` into a task that takes what it uses from a closure.
/// Returns the task and the closure.
static std::pair<func::FuncOp, Value>
outlineTask(AbiBuilder &b, scf::ForallOp loop, Outliner &outliner) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(loop.getRegion(), captured);
  captured.remove_if(
      [](Value value) { return matchPattern(value, m_Constant()); });

  DataLayout layout = DataLayout::closest(loop);
  SmallVector<int64_t> offsets{0};
  for (Value value : captured)
    offsets.push_back(
        offsets.back() +
        llvm::alignTo(layout.getTypeSize(b.convert(value.getType())),
                      sizeof(int64_t)));
  Value closure = b.allocateBytes(offsets.back());
  for (auto [value, offset] : llvm::zip(captured, offsets))
    b.store(value, closure, offset);

  OpBuilder::InsertionGuard guard(b);
  Block *body = loop.getBody();
  b.setInsertionPointToStart(body);
  for (auto [value, offset] : llvm::zip(captured, offsets))
    replaceAllUsesInRegionWith(value, b.load(closure, offset, value.getType()),
                               loop.getRegion());
  Outliner::Outlined task = outliner.outline(
      body->without_terminator(), "task", {closure, loop.getInductionVar(0)});
  return {task.function, closure};
}

void glu::lowerParallelLoop(scf::ForallOp loop, Value context,
                            Outliner &outliner) {
  AbiBuilder b(loop);
  Index count = b.index(loop.getMixedUpperBound().front());
  func::FuncOp task;
  Value closure;
  std::tie(task, closure) = outlineTask(b, loop, outliner);

  auto runHere = [&] {
    b.loop({0, count}, 1, [&](Index position) {
      func::CallOp::create(b, task, ValueRange{closure, b.value(position)});
    });
  };
  auto runOnPool = [&] {
    Value address = func::ConstantOp::create(b, task.getFunctionType(),
                                             SymbolRefAttr::get(task));
    SmallVector<Value> operands{
        b.loadPointer(context, offsetof(GluContext, parallelFor)),
        b.loadPointer(context, offsetof(GluContext, pool)),
        b.cast(b.value(count), b.getI64Type()),
        b.cast(address, b.getPointerType()), closure};
    auto type = LLVM::LLVMFunctionType::get(
        LLVM::LLVMVoidType::get(b.getContext()),
        llvm::to_vector(TypeRange(ValueRange(operands).drop_front())));
    LLVM::CallOp::create(b, type, operands);
  };
  Index pool =
      b.getAddress(b.loadPointer(context, offsetof(GluContext, parallelFor)));
  Value isWorthIt = b.less(1, count);
  b.when(b.both(isWorthIt, b.less(0, pool)), runOnPool, runHere);
  loop.erase();
}
