//===- GluToVector.cpp - From glu ops to loops on vectors -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/KernelCalls.h"
#include "BlockKernel.h"
#include "ExpertKernel.h"
#include "PackKernel.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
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
  if (auto pack = dyn_cast<PackOp>(op))
    return verifyPackKernel(pack, target);
  auto block = cast<BlockOpInterface>(op);
  return success(succeeded(verifySchedules(block, target)) &&
                 succeeded(Phases::verify(block)));
}

namespace {
struct GluToVectorPass final : glu::impl::GluToVectorPassBase<GluToVectorPass> {
  using Base::Base;

  void runOnOperation() override;
  void emit(const OutlinedOp &kernel, const CpuTarget &cpu, Outliner &outliner);
};
} // namespace

void GluToVectorPass::emit(const OutlinedOp &kernel, const CpuTarget &cpu,
                           Outliner &outliner) {
  VectorBuilder b(kernel.op);
  Index threadCount = threads > 0
                          ? Index(threads)
                          : b.index(ThreadCountOp::create(b).getResult());
  if (auto block = dyn_cast<BlockOpInterface>(kernel.op)) {
    Phases phases(b, block, cpu);
    ValueRange rest = phases.begin(kernel.scratch, threadCount, outliner);
    if (auto mixture = dyn_cast<MoeOp>(kernel.op))
      ExpertKernel(b, mixture, phases).emit(rest);
    else
      emitBlockKernel(b, block, phases);
  } else {
    emitPackKernel(b, cast<PackOp>(kernel.op), cpu, threadCount, outliner);
  }
  kernel.op->erase();
}

void GluToVectorPass::runOnOperation() {
  ModuleOp module = getOperation();
  FailureOr<CpuTarget> cpu = CpuTarget::lookup(target, module.getLoc());
  if (failed(cpu))
    return signalPassFailure();

  auto verify = [&](Operation *op) { return verifyLowerable(op, *cpu); };
  auto allocateScratch = [&](BlockOpInterface op) {
    VectorBuilder b(op);
    Phases phases(b, op, *cpu);
    SmallVector<Value> scratch = phases.allocateScratch();
    if (auto mixture = dyn_cast<MoeOp>(*op))
      llvm::append_range(scratch,
                         ExpertKernel(b, mixture, phases).allocateScratch());
    return scratch;
  };
  Outliner outliner(module);
  auto kernels = outlineGluOps(module, outliner, {verify, allocateScratch});
  if (failed(kernels))
    return signalPassFailure();
  for (const OutlinedOp &kernel : *kernels)
    emit(kernel, *cpu, outliner);
}
