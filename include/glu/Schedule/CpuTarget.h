//===- CpuTarget.h - What the compiler knows of a CPU ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_CPUTARGET_H
#define GLU_SCHEDULE_CPUTARGET_H

#include "mlir/IR/Location.h"

#include <string>

namespace mlir::glu {

/// How a CPU sums four products of bytes into each 32-bit lane.
enum class IntegerDot {
  None,
  /// x86, in two steps through pairs of 16 bits.
  Pairs,
  /// x86, unsigned by signed.
  Vnni,
  /// AArch64, signed by signed.
  Neon
};

struct CpuTarget {
  /// The target called `name`: `native` or an LLVM CPU name. Emits an error at
  /// `loc` if there is none, or if it lacks the vectors that kernels need.
  static FailureOr<CpuTarget> lookup(StringRef name, Location loc);

  /// Emits an error at `loc` unless this machine can run the target's code.
  LogicalResult verifyRunsHere(Location loc) const;

  /// LLVM's names. Each feature starts with + or -.
  std::string triple;
  std::string cpu;
  SmallVector<std::string> features;

  /// The f32 elements in a vector register, and the number of registers.
  int64_t lanes = 0;
  int64_t registers = 0;
  /// The vectors across a panel of weights, and so across a register tile.
  int64_t panelVectors = 0;
  /// Whether one instruction adds two bf16 products to each f32 lane.
  bool hasBf16Dot = false;
  IntegerDot integerDot = IntegerDot::None;

  /// The data caches of one core.
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
};

} // namespace mlir::glu

#endif // GLU_SCHEDULE_CPUTARGET_H
