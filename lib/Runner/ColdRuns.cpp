//===- ColdRuns.cpp - Runs whose weights are not in a cache ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/ColdRuns.h"

#include "glu/Benchmark/Roofline.h"
#include "glu/Benchmark/Timing.h"
#include "glu/Runner/Arguments.h"

using namespace mlir;
using namespace mlir::glu;

constexpr int64_t kMinRuns = 3;
/// Weights that need more copies than this to be cold are left warm.
constexpr int64_t kMaxCopies = 256;
/// Several times the L2 cache of an A100 or an H100.
constexpr int64_t kGpuColdBytes = 256 << 20;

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

llvm::Expected<ColdRuns> ColdRuns::bind(func::FuncOp entry,
                                        const Executable &executable,
                                        ArrayRef<HostTensor> arguments,
                                        const RunOptions &options) {
  ColdRuns cold;
  for (auto [argument, tensor] :
       llvm::zip_equal(entry.getArguments(), arguments))
    cold.weightBytes += isWeight(argument) ? tensor.getSizeInBytes() : 0;
  int64_t coldBytes =
      executable.getDevice() == Device::Cpu ? getColdBytes() : kGpuColdBytes;
  cold.hasColdWeights = cold.weightBytes * kMaxCopies >= coldBytes;

  // Results push weights out of the caches too.
  RunOptions shared = options;
  for (int64_t bytes = 0;
       cold.invocations.empty() || (cold.isCold() && bytes < coldBytes);) {
    llvm::Expected<Invocation> invocation =
        cold.invocations.empty()
            ? executable.bind(arguments, options)
            : bindCopy(entry, executable, llvm::to_vector(arguments), shared);
    // The first run pays for the pages of the results and the scratch memory.
    if (llvm::Error error =
            invocation ? invocation->run() : invocation.takeError())
      return error;
    shared.scratch = invocation->getScratch();
    bytes += cold.weightBytes;
    for (const HostTensor &result : invocation->getResults())
      bytes += result.getSizeInBytes();
    cold.invocations.push_back(std::move(*invocation));
  }
  return cold;
}

double ColdRuns::time(double budget) {
  std::vector<double> times;
  timeCalls(budget, kMinRuns, [&] {
    times.push_back(llvm::cantFail(invocations[runs++ % getCopies()].time()));
  });
  llvm::sort(times);
  return times[times.size() / 2];
}
