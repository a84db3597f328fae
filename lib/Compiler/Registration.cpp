//===- Registration.cpp - Dialects, passes and pipelines ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Registration.h"

#include "glu/Compiler/Pipelines.h"
#include "glu/Conversion/Passes.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "glu/Dialect/Glu/TransformOps/Extension.h"
#include "glu/Dialect/Glu/Transforms/InterfaceModels.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Schedule/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

void glu::registerDialects(DialectRegistry &registry) {
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registry.insert<GluDialect>();
  registerBufferizableOpInterfaceExternalModels(registry);
  registerShardingInterfaceExternalModels(registry);
  registerTilingInterfaceExternalModels(registry);
  registerTransformDialectExtension(registry);
}

void glu::registerPasses() {
  registerGluTransformsPasses();
  registerGluSchedulePasses();
  registerGluConversionPasses();
  PassPipelineRegistration<CpuPipelineOptions>(
      "glu-to-cpu", "Compile linalg and glu ops to the LLVM dialect for a CPU",
      buildCpuPipeline);
  PassPipelineRegistration<GpuPipelineOptions>(
      "glu-to-nvvm",
      "Compile linalg and glu ops to NVVM kernels and their launches",
      buildGpuPipeline);
  PassPipelineRegistration<>(
      "glu-nvvm-to-ptx", "Replace the kernels of --glu-to-nvvm with their PTX",
      buildPtxPipeline);
}
