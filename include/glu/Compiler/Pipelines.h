//===- Pipelines.h - From linalg to the LLVM dialect ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_PIPELINES_H
#define GLU_COMPILER_PIPELINES_H

#include "glu/Schedule/Activations.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir {
class OpPassManager;

namespace glu {

struct CpuPipelineOptions : PassPipelineOptions<CpuPipelineOptions> {
  Option<std::string> target{
      *this, "target",
      llvm::cl::desc("'native', or an LLVM CPU name such as x86-64-v3"),
      llvm::cl::init("native")};
  Option<bool> prepareWeights{
      *this, "prepare-weights",
      llvm::cl::desc("Add a prepare function that packs the weights")};
  Option<bool> compactWeights{
      *this, "compact-weights",
      llvm::cl::desc("Prepare floats in fewer bytes where that loses nothing"),
      llvm::cl::init(true)};
  Option<Activations> activations{
      *this, "activations",
      llvm::cl::desc("What the inputs of quantized weights may be rounded to"),
      llvm::cl::init(Activations::Float), getActivationsValues()};
  Option<bool> plain{
      *this, "plain",
      llvm::cl::desc("Emit plain loops and libm calls, for a reference")};
};

/// `--glu-to-cpu`: takes a module of linalg and glu ops on tensors to the LLVM
/// dialect, with the entry points of `glu-c/Abi.h` for each public function.
void buildCpuPipeline(OpPassManager &passes, const CpuPipelineOptions &options);

/// Its two halves. The first ends on tensors, with the signatures that the
/// entry points will have.
void buildCpuTensorPipeline(OpPassManager &passes,
                            const CpuPipelineOptions &options);
void buildCpuLoweringPipeline(OpPassManager &passes,
                              const CpuPipelineOptions &options);

struct GpuPipelineOptions : PassPipelineOptions<GpuPipelineOptions> {
  Option<std::string> target{
      *this, "target",
      llvm::cl::desc(
          "sm_90a for Hopper, or sm_80 for Ampere and every later GPU"),
      llvm::cl::init("sm_80")};
};

/// `--glu-to-nvvm`: the same for a GPU. Leaves the kernels in a `gpu.module` of
/// the LLVM and NVVM dialects, beside the host code that launches them.
void buildGpuPipeline(OpPassManager &passes, const GpuPipelineOptions &options);
void buildGpuTensorPipeline(OpPassManager &passes);
void buildGpuLoweringPipeline(OpPassManager &passes,
                              const GpuPipelineOptions &options);

/// `--glu-nvvm-to-ptx`: from there to host code alone, with the PTX in a
/// string.
void buildPtxPipeline(OpPassManager &passes);

} // namespace glu
} // namespace mlir

#endif // GLU_COMPILER_PIPELINES_H
