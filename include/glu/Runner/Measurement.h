//===- Measurement.h - The time of a compiled function --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_MEASUREMENT_H
#define GLU_RUNNER_MEASUREMENT_H

#include "glu/Compiler/Executable.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

struct Measurement {
  double medianMilliseconds = 0;
  int64_t runs = 0;
  /// The copies of the weights that the runs took in turns.
  int64_t copies = 0;
  /// The least time that the program's glu blocks need. Nothing if there are
  /// none, or if their weights could stay in a cache: constants, or few bytes.
  /// Nor if the program itself chooses experts.
  std::optional<double> rooflineMilliseconds;
  /// The experts that the roofline counts.
  int64_t expertsTouched = 0;
};

/// Times `executable`, which was compiled from `entry`, for about a second.
llvm::Expected<Measurement> measure(func::FuncOp entry,
                                    const Executable &executable,
                                    ArrayRef<HostTensor> arguments,
                                    const RunOptions &options);

} // namespace mlir::glu

#endif // GLU_RUNNER_MEASUREMENT_H
