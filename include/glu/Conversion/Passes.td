//===- Passes.td - Passes from glu towards machine code -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_CONVERSION_PASSES_TD
#define GLU_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def GluBF16AsI16Pass : Pass<"glu-bf16-as-i16", "::mlir::ModuleOp"> {
  let summary = "Move bf16 values as integers, in the LLVM dialect";
  let description = [{
    Without bf16 instructions, LLVM passes a bf16 that it merely broadcasts,
    selects or carries round a loop through f32, and calls a helper to get it
    back. After `--glu-expand-math` little else is done with one, so this
    retypes them all, with bit casts around the ops that need the real type.
    Functions take and return i16 as well, so none may be external.
  }];
}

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
