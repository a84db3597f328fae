//===- GpuTarget.h - What the compiler knows of a GPU ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_GPUTARGET_H
#define GLU_SCHEDULE_GPUTARGET_H

#include "mlir/IR/Location.h"

namespace mlir::glu {

struct GpuTarget {
  /// Whether `name` is meant as a GPU's, known or not.
  static bool isGpuName(StringRef name) { return name.starts_with("sm_"); }

  /// The target called `name`. Emits an error at `loc` if there is none.
  static FailureOr<GpuTarget> lookup(StringRef name, Location loc);

  /// LLVM's name.
  StringRef chip;
  /// Major version times ten, plus the minor one.
  int64_t computeCapability;
  /// Whether the code may use TMA, wgmma, clusters and dependent launches. It
  /// then runs on no later chip.
  bool isHopper;
  /// The most shared memory that a block gets on every chip that runs the code.
  int64_t sharedBytes;

  /// Of a typical chip. Plans are made for these, but run on any.
  int64_t multiprocessors;
  int64_t sharedBytesPerMultiprocessor;
  /// Multiply-adds of one multiprocessor in a cycle.
  int64_t tensorCoreRate, f32Rate;
};

} // namespace mlir::glu

#endif // GLU_SCHEDULE_GPUTARGET_H
