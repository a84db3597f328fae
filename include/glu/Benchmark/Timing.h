//===- Timing.h - Repeated calls against the clock ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_BENCHMARK_TIMING_H
#define GLU_BENCHMARK_TIMING_H

#include "llvm/ADT/STLFunctionalExtras.h"

#include <chrono>
#include <vector>

namespace mlir::glu {

/// Calls `run` at least `minCalls` times and until `budget` is spent, and
/// returns the time of each call. Times are in milliseconds.
inline std::vector<double> timeCalls(double budget, size_t minCalls,
                                     llvm::function_ref<void()> run) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (double spent = 0; times.size() < minCalls || spent < budget;) {
    Clock::time_point start = Clock::now();
    run();
    std::chrono::duration<double, std::milli> time = Clock::now() - start;
    times.push_back(time.count());
    spent += time.count();
  }
  return times;
}

} // namespace mlir::glu

#endif // GLU_BENCHMARK_TIMING_H
