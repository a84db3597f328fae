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

#endif // GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD
