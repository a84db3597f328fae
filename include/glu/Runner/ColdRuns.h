//===- ColdRuns.h - Runs whose weights are not in a cache -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_COLDRUNS_H
#define GLU_RUNNER_COLDRUNS_H

#include "glu/Compiler/Executable.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// Runs a function on copies of its weights in turns, as the layers of a model
/// would. If arguments choose experts, the turns also go through the experts of
/// each copy. Must not outlive its executable.
class ColdRuns {
public:
  /// `executable` was compiled from `entry`.
  static llvm::Expected<ColdRuns> bind(func::FuncOp entry,
                                       const Executable &executable,
                                       ArrayRef<HostTensor> arguments,
                                       const RunOptions &options);

  /// Runs for about `budget`, and at least three times. Returns the median.
  /// Both are in milliseconds.
  double time(double budget);

  int64_t getRuns() const { return runs; }
  int64_t getCopies() const { return copies; }
  int64_t getWeightBytes() const { return weightBytes; }
  /// False if the weights are too small for the copies to outgrow the caches.
  bool isCold() const { return hasColdWeights; }

private:
  ColdRuns() = default;

  std::vector<Invocation> invocations;
  int64_t runs = 0, copies = 0, weightBytes = 0;
  bool hasColdWeights = false;
};

} // namespace mlir::glu

#endif // GLU_RUNNER_COLDRUNS_H
