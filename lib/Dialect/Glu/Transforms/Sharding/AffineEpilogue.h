//===- AffineEpilogue.h - An epilogue on partial sums ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_AFFINEEPILOGUE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_AFFINEEPILOGUE_H

#include "mlir/IR/Region.h"

// An expert's epilogue runs before the experts are added, so it cannot wait for
// the all-reduce of their total. If it is `a * sum + b` it need not: every
// process applies `a` to its partial sum, and one of them adds `b`.

namespace mlir::glu {

/// The first op that keeps `epilogue` from being affine in its sum, or null.
Operation *findNonAffineOp(Region &epilogue);

/// Makes an affine `epilogue` work on a partial sum, which it no longer rounds.
/// If it has a `b`, it gains an f32 argument, and adds `b` only where that is
/// zero. Returns whether it did.
bool applyToPartialSum(Region &epilogue);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_AFFINEEPILOGUE_H
