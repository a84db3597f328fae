//===- KernelCalls.cpp - From glu ops to calls of kernels -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelCalls.h"

#include "SizeChecks.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::glu;

static LogicalResult verifyOnMemRefs(Operation *op) {
  for (Type type : op->getOperandTypes()) {
    auto memref = dyn_cast<MemRefType>(type);
    if (isa<TensorType>(type))
      return op->emitOpError("is on tensors; run --one-shot-bufferize first");
    if (memref && (!memref.isStrided() || memref.getMemorySpace()))
      return op->emitOpError()
             << "needs strided memrefs in the default memory space, not "
             << type;
  }
  return success();
}

FailureOr<SmallVector<OutlinedOp>>
glu::outlineGluOps(ModuleOp module, Outliner &outliner,
                   const OutliningHooks &hooks) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<BlockOpInterface, PackOp>(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (failed(verifyOnMemRefs(op)) || failed(hooks.verify(op)))
      return failure();

  SmallVector<OutlinedOp> distinct;
  for (Operation *op : ops) {
    KernelBuilder b(op);
    SmallVector<Value> scratch;
    if (auto block = dyn_cast<BlockOpInterface>(op)) {
      emitSizeChecks(b, block);
      scratch = hooks.allocateScratch(block);
    }
    b.setInsertionPointAfter(op);
    for (Value buffer : scratch)
      memref::DeallocOp::create(b, buffer);

    Outliner::Outlined outlined =
        outliner.outline(op, op->getName().stripDialect(), scratch);
    if (outlined.isNew)
      distinct.push_back(
          {op, outlined.function.getArguments().take_front(scratch.size())});
  }
  return distinct;
}
