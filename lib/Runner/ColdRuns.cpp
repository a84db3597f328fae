//===- ColdRuns.cpp - Runs whose weights are not in a cache ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/ColdRuns.h"

#include "Routings.h"
#include "glu/Benchmark/Roofline.h"
#include "glu/Benchmark/Timing.h"
#include "glu/Runner/Arguments.h"

using namespace mlir;
using namespace mlir::glu;

constexpr int64_t kMinRuns = 3;
/// Weights that need more turns than this to be cold are left warm.
constexpr int64_t kMaxTurns = 256;
/// Several times the L2 cache of an A100 or an H100.
constexpr int64_t kGpuColdBytes = 256 << 20;

static llvm::Error copyWeights(func::FuncOp entry,
                               MutableArrayRef<HostTensor> arguments,
                               Buffer::Placement placement) {
  for (auto [argument, tensor] :
       llvm::zip_equal(entry.getArguments(), arguments)) {
    if (!isWeight(argument))
      continue;
    auto copy = HostTensor::allocate(tensor.getType(), placement);
    if (!copy)
      return copy.takeError();
    std::copy_n(tensor.data(), tensor.getSizeInBytes(), copy->data());
    tensor = *copy;
  }
  return llvm::Error::success();
}

/// The least part of its stacks that any mixture reads.
static double findTouchedShare(ArrayRef<RoutingArgument> routings,
                               ArrayRef<HostTensor> arguments) {
  double share = 1;
  for (const RoutingArgument &routing : routings) {
    double touched = routing.countUse(arguments[routing.getPosition()]).touched;
    share = std::min(share, touched / routing.getExperts());
  }
  return share;
}

/// How many runs one copy serves before any expert is read again.
static int64_t countTurnsPerCopy(ArrayRef<RoutingArgument> routings,
                                 ArrayRef<HostTensor> arguments) {
  int64_t turns = routings.empty() ? 1 : kMaxTurns;
  for (const RoutingArgument &routing : routings)
    if (int64_t touched =
            routing.countUse(arguments[routing.getPosition()]).touched)
      turns = std::min(turns, routing.getExperts() / touched);
  return turns;
}

llvm::Expected<ColdRuns> ColdRuns::bind(func::FuncOp entry,
                                        const Executable &executable,
                                        ArrayRef<HostTensor> arguments,
                                        const RunOptions &options) {
  std::vector<RoutingArgument> routings =
      RoutingArgument::findAll(entry, arguments);
  double touchedShare = findTouchedShare(routings, arguments);
  // Invocations on a GPU share no memory.
  bool isOnCpu = executable.getDevice() == Device::Cpu;
  int64_t turnsPerCopy = isOnCpu ? countTurnsPerCopy(routings, arguments) : 1;

  ColdRuns cold;
  int64_t bytesPerRun = 0;
  for (auto [argument, tensor] :
       llvm::zip_equal(entry.getArguments(), arguments)) {
    if (!isWeight(argument))
      continue;
    bool isStack = tensor.getType().getRank() > 2;
    cold.weightBytes += tensor.getSizeInBytes();
    bytesPerRun += tensor.getSizeInBytes() * (isStack ? touchedShare : 1);
  }
  int64_t coldBytes = isOnCpu ? getColdBytes() : kGpuColdBytes;
  cold.hasColdWeights = bytesPerRun * kMaxTurns >= coldBytes;

  RunOptions shared = options;
  SmallVector<HostTensor> prepared;
  for (int64_t turn = 0, bytes = 0;
       turn == 0 || (cold.isCold() && bytes < coldBytes); ++turn) {
    if (turn % turnsPerCopy == 0) {
      SmallVector<HostTensor> copy(arguments);
      if (cold.copies++ > 0)
        if (llvm::Error error = copyWeights(entry, copy, options.placement))
          return error;
      if (llvm::Error error =
              executable.prepare(copy, shared).moveInto(prepared))
        return error;
    }
    for (const RoutingArgument &routing : routings)
      if (llvm::Error error = routing
                                  .renumber(arguments[routing.getPosition()],
                                            turn % turnsPerCopy)
                                  .moveInto(prepared[routing.getPosition()]))
        return error;

    llvm::Expected<Invocation> invocation =
        executable.bindPrepared(prepared, shared);
    // The first run pays for the pages of the results and the scratch memory.
    if (llvm::Error error =
            invocation ? invocation->run() : invocation.takeError())
      return error;
    shared.scratch = invocation->getScratch();
    // Results push weights out of the caches too.
    bytes += bytesPerRun;
    for (const HostTensor &result : invocation->getResults())
      bytes += result.getSizeInBytes();
    cold.invocations.push_back(std::move(*invocation));
  }
  return cold;
}

double ColdRuns::time(double budget) {
  std::vector<double> times;
  timeCalls(budget, kMinRuns, [&] {
    times.push_back(
        llvm::cantFail(invocations[runs++ % invocations.size()].time()));
  });
  llvm::sort(times);
  return times[times.size() / 2];
}
