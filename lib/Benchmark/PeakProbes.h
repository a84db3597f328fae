//===- PeakProbes.h - Loops of nothing but multiply-adds ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BENCHMARK_PEAKPROBES_H
#define GLU_LIB_BENCHMARK_PEAKPROBES_H

#include <cstdint>
#include <vector>

namespace mlir::glu {

/// A loop that keeps the vector units busy with one instruction.
struct PeakProbe {
  /// `iterations` is positive.
  void (*run)(int64_t iterations);
  int64_t operationsPerIteration;
  bool needsBf16Operands;
};

/// The probes that this CPU can run.
std::vector<PeakProbe> getPeakProbes();

} // namespace mlir::glu

#endif // GLU_LIB_BENCHMARK_PEAKPROBES_H
