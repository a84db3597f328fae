//===- Passes.td - Passes from glu towards machine code -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_CONVERSION_PASSES_TD
#define GLU_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def GluExpandMathPass : Pass<"glu-expand-math"> {
  let summary = "Rewrite math functions and narrow floats as plain arithmetic";
  let description = [{
    Works on scalars and vectors, for any target. Named activations and the
    common `math` functions become short branch-free formulas in f32, whose
    errors docs/numerics.md states. Arithmetic on bf16 and f16 moves to f32 and
    keeps each rounding; casts to and from bf16 become integer ops. `math` on
    f64 stays. Each op that is left for a math library gets a remark.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect"
  ];
}

#endif // GLU_CONVERSION_PASSES_TD
