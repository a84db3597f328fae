//===- Reference.h - What a program gives in f64 --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_REFERENCE_H
#define GLU_RUNNER_REFERENCE_H

#include "glu/Tensor/HostTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

struct Reference {
  /// Floats are f64.
  SmallVector<HostTensor> results;
  /// The least precise type that the program rounds to.
  FloatType precision;

  /// The `Difference::error` that this precision explains.
  double getTolerance() const;
};

/// Runs `entry` decomposed, widened to f64 and compiled to plain loops, so that
/// none of the fusion, the kernels or the math expansion takes part.
llvm::Expected<Reference> computeReference(func::FuncOp entry,
                                           ArrayRef<HostTensor> arguments);

} // namespace mlir::glu

#endif // GLU_RUNNER_REFERENCE_H
