//===- Measurement.cpp - The time of a compiled function ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Measurement.h"

#include "Isolate.h"
#include "glu/Benchmark/Roofline.h"
#include "glu/Benchmark/Timing.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Runner/Arguments.h"
#include "glu/Runtime/Threads.h"

using namespace mlir;
using namespace mlir::glu;

constexpr double kBudgetMilliseconds = 1000;
constexpr int64_t kMinRuns = 3;
/// Weights that need more copies than this to be cold are left warm.
constexpr int64_t kMaxCopies = 256;
/// Several times the L2 cache of an A100 or an H100.
constexpr int64_t kGpuColdBytes = 256 << 20;

/// The rows of the first argument of dynamic shape; token ids are a row each.
static int64_t countTokens(func::FuncOp entry, ArrayRef<HostTensor> arguments) {
  for (auto [declared, tensor] :
       llvm::zip_equal(entry.getArgumentTypes(), arguments)) {
    RankedTensorType type = tensor.getType();
    if (isa<TensorType>(declared) && declared != type)
      return ShapedType::getNumElements(
          type.getShape().drop_back(isa<FloatType>(type.getElementType())));
  }
  return 1;
}

static std::optional<Workload> findWorkload(func::FuncOp entry, int64_t tokens,
                                            Activations activations) {
  SilenceRemarks silence(entry.getContext());
  OwningOpRef<ModuleOp> fused =
      isolate(entry, createInlinerPass(), createGluFusePass());
  return fused ? countWorkload(*fused, tokens, activations) : std::nullopt;
}

static llvm::Expected<Invocation> bindCopy(func::FuncOp entry,
                                           const Executable &executable,
                                           SmallVector<HostTensor> arguments,
                                           const RunOptions &options) {
  for (auto [argument, tensor] :
       llvm::zip_equal(entry.getArguments(), arguments)) {
    if (!isWeight(argument))
      continue;
    auto copy = HostTensor::allocate(tensor.getType(), options.placement);
    if (!copy)
      return copy.takeError();
    std::copy_n(tensor.data(), tensor.getSizeInBytes(), copy->data());
    tensor = *copy;
  }
  return executable.bind(arguments, options);
}

llvm::Expected<Measurement> glu::measure(func::FuncOp entry,
                                         const Executable &executable,
                                         ArrayRef<HostTensor> arguments,
                                         const RunOptions &options) {
  int64_t weightBytes = 0;
  for (auto [argument, tensor] :
       llvm::zip_equal(entry.getArguments(), arguments))
    weightBytes += isWeight(argument) ? tensor.getSizeInBytes() : 0;
  bool isOnCpu = executable.getDevice() == Device::Cpu;
  int64_t coldBytes = isOnCpu ? getColdBytes() : kGpuColdBytes;
  bool isCold = weightBytes * kMaxCopies >= coldBytes;

  // Results push weights out of the caches too.
  std::vector<Invocation> invocations;
  RunOptions shared = options;
  for (int64_t bytes = 0;
       invocations.empty() || (isCold && bytes < coldBytes);) {
    llvm::Expected<Invocation> invocation =
        invocations.empty()
            ? executable.bind(arguments, options)
            : bindCopy(entry, executable, llvm::to_vector(arguments), shared);
    // The first run pays for the pages of the results and the scratch memory.
    if (llvm::Error error =
            invocation ? invocation->run() : invocation.takeError())
      return error;
    shared.scratch = invocation->getScratch();
    bytes += weightBytes;
    for (const HostTensor &result : invocation->getResults())
      bytes += result.getSizeInBytes();
    invocations.push_back(std::move(*invocation));
  }

  Measurement measurement;
  measurement.copies = invocations.size();
  std::vector<double> times;
  timeCalls(kBudgetMilliseconds, kMinRuns, [&] {
    times.push_back(llvm::cantFail(
        invocations[measurement.runs++ % measurement.copies].time()));
  });
  llvm::sort(times);
  measurement.medianMilliseconds = times[times.size() / 2];
  invocations.clear();

  std::optional<Workload> workload =
      isCold && isOnCpu ? findWorkload(entry, countTokens(entry, arguments),
                                       executable.getActivations())
                        : std::nullopt;
  if (workload && workload->weightBytes <= weightBytes)
    measurement.rooflineMilliseconds =
        measureRoofline(std::min(options.threads, getAvailableThreads()))
            .getMilliseconds(*workload);
  return measurement;
}
