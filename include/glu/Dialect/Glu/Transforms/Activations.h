//===- Activations.h - The formulas of named activations ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_ACTIVATIONS_H
#define GLU_DIALECT_GLU_TRANSFORMS_ACTIVATIONS_H

#include "mlir/IR/Builders.h"

namespace mlir::glu {

/// Builds the defining formula of a named activation in `arith` and `math`.
/// Returns null for any other op.
Value decomposeActivation(ImplicitLocOpBuilder &b, Operation *op);

} // namespace mlir::glu

#endif // GLU_DIALECT_GLU_TRANSFORMS_ACTIVATIONS_H
