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
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace mlir::glu;

/// Any processor of this machine's architecture, which is enough for launches.
static CpuTarget getLaunchingHost() {
  CpuTarget host;
  host.triple = llvm::sys::getProcessTriple();
  host.cpu = llvm::Triple(host.triple).isX86() ? "x86-64" : "generic";
  return host;
}

FailureOr<Target> Target::lookup(StringRef name, Location loc) {
  if (GpuTarget::isGpuName(name)) {
    FailureOr<GpuTarget> gpu = GpuTarget::lookup(name, loc);
    if (failed(gpu))
      return failure();
    return Target(getLaunchingHost(), *gpu);
  }
  FailureOr<CpuTarget> cpu = CpuTarget::lookup(name, loc);
  if (failed(cpu))
    return failure();
  return Target(std::move(*cpu));
}

std::string Target::getFingerprint() const {
  return llvm::formatv("{0} {1} {2} {3} {4} {5}", host.triple, host.cpu,
                       llvm::join(host.features, ","), host.l1Bytes,
                       host.l2Bytes, gpu ? gpu->chip : "");
}

static void buildForCpu(decltype(buildCpuPipeline) build, OpPassManager &passes,
                        const CompileOptions &options) {
  CpuPipelineOptions pipeline;
  pipeline.target = options.target;
  pipeline.prepareWeights = options.prepareWeights;
  pipeline.compactWeights = options.compactWeights;
  pipeline.activations = options.activations;
  pipeline.plain = options.plain;
  build(passes, pipeline);
}

void Target::buildTensorPipeline(OpPassManager &passes,
                                 const CompileOptions &options) const {
  if (gpu)
    return buildGpuTensorPipeline(passes);
  buildForCpu(buildCpuTensorPipeline, passes, options);
}

void Target::buildLoweringPipeline(OpPassManager &passes,
                                   const CompileOptions &options) const {
  if (!gpu)
    return buildForCpu(buildCpuLoweringPipeline, passes, options);
  GpuPipelineOptions pipeline;
  pipeline.target = options.target;
  buildGpuLoweringPipeline(passes, pipeline);
  buildPtxPipeline(passes);
}
