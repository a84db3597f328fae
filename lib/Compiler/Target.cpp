//===- Target.cpp - The pipeline and machine behind a name ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Target.h"

#include "glu/Compiler/Compile.h"
#include "glu/Compiler/Pipelines.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

FailureOr<Target> Target::lookup(StringRef name, Location loc) {
  FailureOr<CpuTarget> cpu = CpuTarget::lookup(name, loc);
  if (failed(cpu))
    return failure();
  return Target(std::move(*cpu));
}

std::string Target::getFingerprint() const {
  return llvm::formatv("{0} {1} {2} {3} {4}", host.triple, host.cpu,
                       llvm::join(host.features, ","), host.l1Bytes,
                       host.l2Bytes);
}

static void buildForCpu(decltype(buildCpuPipeline) build, OpPassManager &passes,
                        const CompileOptions &options) {
  CpuPipelineOptions pipeline;
  pipeline.target = options.target;
  pipeline.prepareWeights = options.prepareWeights;
  pipeline.plain = options.plain;
  build(passes, pipeline);
}

void Target::buildTensorPipeline(OpPassManager &passes,
                                 const CompileOptions &options) const {
  buildForCpu(buildCpuTensorPipeline, passes, options);
}

void Target::buildLoweringPipeline(OpPassManager &passes,
                                   const CompileOptions &options) const {
  buildForCpu(buildCpuLoweringPipeline, passes, options);
}
