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
  enum Operands { F32, Bf16, Int8 };

  /// `iterations` is positive.
  void (*run)(int64_t iterations);
  int64_t operationsPerIteration;
  Operands operands;
};

/// The probes that this CPU can run.
std::vector<PeakProbe> getPeakProbes();

} // namespace mlir::glu

#endif // GLU_LIB_BENCHMARK_PEAKPROBES_H
