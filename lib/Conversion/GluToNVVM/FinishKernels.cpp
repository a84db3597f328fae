//===- FinishKernels.cpp - What only kernels need of a lowering -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Conversion/MathToArith.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUFINISHKERNELSPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;

/// NVVM allows these attributes only on an `llvm.func`.
static void markAsKernel(LLVM::LLVMFuncOp function) {
  UnitAttr unit = UnitAttr::get(function.getContext());
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), unit);
  for (unsigned position : llvm::seq(function.getNumArguments()))
    if (function.getArgAttr(position, LLVM::LLVMDialect::getByValAttrName()))
      function.setArgAttr(position,
                          NVVM::NVVMDialect::getGridConstantAttrName(), unit);
}

/// Calls libdevice for math, and `__assertfail` for assertions.
static LogicalResult callLibraries(gpu::GPUModuleOp kernels) {
  MLIRContext *context = kernels.getContext();
  LLVMTypeConverter types(context);
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(types, patterns);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !glu::needsMathLibrary(op); });
  target.addIllegalOp<cf::AssertOp>();
  return applyPartialConversion(kernels, target, std::move(patterns));
}

namespace {
struct FinishKernelsPass final
    : glu::impl::GluFinishKernelsPassBase<FinishKernelsPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>())
      if (gpu::GPUDialect::isKernel(function))
        markAsKernel(function);
    if (failed(callLibraries(getOperation())))
      signalPassFailure();
  }
};
} // namespace
