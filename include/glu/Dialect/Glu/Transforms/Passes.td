//===- Passes.td - Passes on the glu dialect ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD
#define GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def GluDecomposePass : Pass<"glu-decompose"> {
  let summary = "Rewrite glu ops on tensors as plain linalg";
  let description = [{
    Each projection becomes a zero fill and a contraction into f32 for each of
    its matrices, then one elementwise `linalg.generic`. Named activations
    become their defining formulas in `arith` and `math`.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

def GluWidenToF64Pass : Pass<"glu-widen-to-f64", "::mlir::ModuleOp"> {
  let summary = "Compute everything in f64, as a reference";
  let description = [{
    Turns bf16, f16 and f32 into f64 and drops the casts between them. Public
    functions keep their argument types and return f64. Constants keep their
    values, and a bit cast still sees its operand in the original type. Runs
    after `--glu-decompose`, on scalars, vectors and ranked tensors.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::linalg::LinalgDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

#endif // GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD
