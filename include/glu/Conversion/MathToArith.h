//===- MathToArith.h - Math functions as plain arithmetic -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_CONVERSION_MATHTOARITH_H
#define GLU_CONVERSION_MATHTOARITH_H

namespace mlir {
class Operation;
class RewritePatternSet;

namespace glu {

/// Expands math ops and named activations on scalars and vectors of f32, and
/// replaces activations on other types by their defining formulas.
void populateExpandMathPatterns(RewritePatternSet &patterns);

/// Moves arithmetic on scalars and vectors of bf16 and f16 to f32, keeping each
/// rounding, and rewrites the casts for which a target would call a helper.
void populateExpandNarrowFloatPatterns(RewritePatternSet &patterns,
                                       bool hasBF16Casts = false);

/// Whether `op` is a function of floats for which targets have no instruction.
bool needsMathLibrary(Operation *op);

} // namespace glu
} // namespace mlir

#endif // GLU_CONVERSION_MATHTOARITH_H
