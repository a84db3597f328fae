//===- Pipelines.cpp - From linalg to the LLVM dialect --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Pipelines.h"

#include "glu/Conversion/Passes.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Schedule/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ConvertToLLVM/ToLLVMPass.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::glu;

static void addCleanup(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

static void addInlining(OpPassManager &passes) {
  // Set as an option, which unlike a callback shows in the printed pipeline.
  std::unique_ptr<Pass> inliner = createInlinerPass();
  (void)inliner->initializeOptions("default-pipeline=",
                                   [](const Twine &) { return failure(); });
  passes.addPass(std::move(inliner));
  passes.addPass(createSymbolDCEPass());
}

static void addFusion(OpPassManager &passes) {
  passes.addPass(createGluFusePass());
  passes.addPass(createGluRaiseMatmulsPass());
}

/// Leaves few and large ops, whose sizes do not depend on their operands' data.
static void addLeftoverTensorPasses(OpPassManager &passes) {
  passes.addPass(createGluPreBufferizePass());
  passes.addPass(createConvertElementwiseToLinalgPass());
  passes.addPass(createGluInsertChecksPass());
  passes.addPass(createLinalgGeneralizeNamedOpsPass());
  passes.addPass(memref::createResolveShapedTypeResultDimsPass());
  passes.addPass(createLinalgElementwiseOpFusionPass());
  addCleanup(passes);
}

static void addBufferization(OpPassManager &passes) {
  bufferization::OneShotBufferizePassOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.functionBoundaryTypeConversion =
      bufferization::LayoutMapOption::IdentityLayoutMap;
  passes.addPass(bufferization::createOneShotBufferizePass(options));
  // Their iterations would share the buffers that they allocate.
  passes.addPass(createForallToForLoopPass());
  addCleanup(passes);
  passes.addPass(createCanonicalizerPass());
}

static void addViewLowering(OpPassManager &passes) {
  passes.addPass(createGluLowerExpandShapePass());
  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  addCleanup(passes);
}

//===----------------------------------------------------------------------===//
// CPUs
//===----------------------------------------------------------------------===//

void glu::buildCpuTensorPipeline(OpPassManager &passes,
                                 const CpuPipelineOptions &options) {
  addInlining(passes);
  if (options.plain)
    return passes.addPass(createGluDecomposePass());
  addFusion(passes);
  if (options.prepareWeights)
    passes.addPass(createGluPackPass({options.target, options.compactWeights}));
}

static void addConversionToLLVM(OpPassManager &passes) {
  ConvertVectorToLLVMPassOptions vectors;
  vectors.x86Vector = true;
  vectors.force32BitVectorIndices = false;
  passes.addPass(createConvertVectorToLLVMPass(vectors));
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertToLLVMPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
  passes.addPass(createGluBF16AsI16Pass());
}

void glu::buildCpuLoweringPipeline(OpPassManager &passes,
                                   const CpuPipelineOptions &options) {
  addLeftoverTensorPasses(passes);
  addBufferization(passes);

  passes.addPass(createGluPlanPass({options.target, options.activations}));
  passes.addPass(createGluToVectorPass({options.target}));
  passes.addPass(createGluPlanMemoryPass());
  passes.addPass(createGluOutlineLinalgPass());
  passes.addPass(createConvertLinalgToLoopsPass());
  if (!options.plain)
    passes.addPass(createGluExpandMathPass());
  addViewLowering(passes);

  passes.addPass(createGluLowerToContextPass());
  addConversionToLLVM(passes);
}

void glu::buildCpuPipeline(OpPassManager &passes,
                           const CpuPipelineOptions &options) {
  buildCpuTensorPipeline(passes, options);
  buildCpuLoweringPipeline(passes, options);
}

//===----------------------------------------------------------------------===//
// GPUs
//===----------------------------------------------------------------------===//

void glu::buildGpuTensorPipeline(OpPassManager &passes) {
  addInlining(passes);
  addFusion(passes);
}

void glu::buildGpuLoweringPipeline(OpPassManager &passes,
                                   const GpuPipelineOptions &options) {
  addLeftoverTensorPasses(passes);
  addBufferization(passes);

  passes.addPass(createGluPlanGpuPass({options.target}));
  passes.addPass(createGluToGpuPass({options.target}));
  passes.addPass(createGluPlanMemoryPass());
  passes.addPass(createGluLeftoversToGpuPass({options.target}));
  passes.addNestedPass<func::FuncOp>(createGluExpandMathPass());
  passes.addNestedPass<gpu::GPUModuleOp>(
      createGluExpandMathPass({/*hasBF16Casts=*/true}));
  addViewLowering(passes);

  passes.addPass(createGluLowerLaunchesPass());
  passes.addPass(createGluLowerToContextPass());
  // One dialect at a time: --convert-to-llvm would make NVVM ops assembly too.
  passes.addPass(createConvertFuncToLLVMPass());
  passes.addNestedPass<gpu::GPUModuleOp>(createGluFinishKernelsPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createConvertMathToLibmPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertIndexToLLVMPass());
  passes.addPass(createFinalizeMemRefToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  passes.addPass(createUBToLLVMConversionPass());
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void glu::buildGpuPipeline(OpPassManager &passes,
                           const GpuPipelineOptions &options) {
  buildGpuTensorPipeline(passes);
  buildGpuLoweringPipeline(passes, options);
}

void glu::buildPtxPipeline(OpPassManager &passes) {
  passes.addPass(createConvertNVVMToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createGluEmbedPtxPass());
  passes.addPass(createGluBF16AsI16Pass());
}
