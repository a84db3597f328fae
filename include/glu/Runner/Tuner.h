//===- Tuner.h - A search for faster schedules ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_TUNER_H
#define GLU_RUNNER_TUNER_H

#include "glu/Compiler/Executable.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

struct TuneOptions {
  /// For a CPU that this machine can run.
  CompileOptions compile;
  RunOptions run;
  /// For a block with a dynamic number of tokens: tune only the schedule that
  /// takes this many. Otherwise each is tuned for the most that it takes.
  std::optional<int64_t> tokens;
};

/// Fuses the module of `entry`, and gives each block of `entry` the fastest
/// schedules that a search finds. Each distinct block is timed by itself, on
/// random, cold weights. Writes a line to `progress` for each schedule it
/// tries.
llvm::Error tuneSchedules(func::FuncOp entry, const TuneOptions &options,
                          raw_ostream &progress);

} // namespace mlir::glu

#endif // GLU_RUNNER_TUNER_H
