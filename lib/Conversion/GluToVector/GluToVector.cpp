//===- GluToVector.cpp - From glu ops to loops on vectors -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/SizeChecks.h"
#include "BlockKernel.h"
#include "PackKernel.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUTOVECTORPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static LogicalResult verifyLowerable(Operation *op, const CpuTarget &target) {
  for (Type type : op->getOperandTypes()) {
    auto memref = dyn_cast<MemRefType>(type);
    if (isa<TensorType>(type))
      return op->emitOpError("is on tensors; run --one-shot-bufferize first");
    if (memref && (!memref.isStrided() || memref.getMemorySpace()))
      return op->emitOpError()
             << "needs strided memrefs in the default memory space, not "
             << type;
  }
  if (auto pack = dyn_cast<PackOp>(op))
    return verifyPackKernel(pack, target);
  auto block = cast<BlockOpInterface>(op);
  return success(succeeded(verifySchedules(block, target)) &&
                 succeeded(BlockKernel::verify(block)));
}

namespace {
/// An op that has been moved into a function of its own.
struct Kernel {
  Operation *op;
  ValueRange scratch;
};

struct GluToVectorPass final : glu::impl::GluToVectorPassBase<GluToVectorPass> {
  using Base::Base;

  void runOnOperation() override;
  void emit(const Kernel &kernel, const CpuTarget &cpu, Outliner &outliner);
};
} // namespace

/// Replaces `op` with a call. Checks and allocations stay with the caller, so
/// a kernel cannot fail. Returns the kernel unless an equal one exists.
static std::optional<Kernel> outlineKernel(Operation *op, const CpuTarget &cpu,
                                           Outliner &outliner) {
  VectorBuilder b(op);
  SmallVector<Value> scratch;
  if (auto block = dyn_cast<BlockOpInterface>(op)) {
    emitSizeChecks(b, block);
    scratch = BlockKernel(b, block, cpu).allocateScratch();
  }
  b.setInsertionPointAfter(op);
  for (Value buffer : scratch)
    memref::DeallocOp::create(b, buffer);

  Outliner::Outlined outlined =
      outliner.outline(op, op->getName().stripDialect(), scratch);
  if (!outlined.isNew)
    return std::nullopt;
  return Kernel{op,
                outlined.function.getArguments().take_front(scratch.size())};
}

void GluToVectorPass::emit(const Kernel &kernel, const CpuTarget &cpu,
                           Outliner &outliner) {
  VectorBuilder b(kernel.op);
  Index threadCount = threads > 0
                          ? Index(threads)
                          : b.index(ThreadCountOp::create(b).getResult());
  if (auto pack = dyn_cast<PackOp>(kernel.op))
    emitPackKernel(b, pack, cpu, threadCount, outliner);
  else
    BlockKernel(b, cast<BlockOpInterface>(kernel.op), cpu)
        .emit(kernel.scratch, threadCount, outliner);
  kernel.op->erase();
}

void GluToVectorPass::runOnOperation() {
  ModuleOp module = getOperation();
  FailureOr<CpuTarget> cpu = CpuTarget::lookup(target, module.getLoc());
  if (failed(cpu))
    return signalPassFailure();

  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<BlockOpInterface, PackOp>(op))
      ops.push_back(op);
  });
  for (Operation *op : ops)
    if (failed(verifyLowerable(op, *cpu)))
      return signalPassFailure();

  // Equal ops must be found before emitting makes one of them differ.
  Outliner outliner(module);
  SmallVector<Kernel> kernels;
  for (Operation *op : ops)
    if (std::optional<Kernel> kernel = outlineKernel(op, *cpu, outliner))
      kernels.push_back(*kernel);
  for (const Kernel &kernel : kernels)
    emit(kernel, *cpu, outliner);
}
