//===- Passes.td - Passes on the glu dialect ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD
#define GLU_DIALECT_GLU_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar Glu_RaisedDialects = [
  "::mlir::arith::ArithDialect",
  "::mlir::glu::GluDialect",
  "::mlir::linalg::LinalgDialect",
  "::mlir::scf::SCFDialect",
  "::mlir::tensor::TensorDialect"
];

def GluFusePass : Pass<"glu-fuse", "::mlir::ModuleOp"> {
  let summary = "Raise gated and plain feed-forward blocks from linalg";
  let description = [{
    Finds contractions on tensors by their indexing maps, and follows their
    results through elementwise ops, calls, transposes, broadcasts, reshapes and
    slices. Two projections of one input that meet in a gate become a
    `glu.gated_matmul`, or with the down projection a `glu.ffn`. So does one
    projection with an activation and a down projection. If the matrices are
    gathered from stacks, the block and the weighted sum after it become a
    `glu.moe`.

    Nothing else in the module changes. `--remarks-filter=glu-fuse` reports each
    block, and what stood in the way of each near miss.
  }];
  let dependentDialects = Glu_RaisedDialects;
}

def GluRaiseMatmulsPass : Pass<"glu-raise-matmuls", "::mlir::ModuleOp"> {
  let summary = "Raise each float contraction to a one-matrix glu op";
  let description = [{
    A contraction of f32, bf16 or f16 tensors becomes a `glu.gated_matmul`
    without `value`, so that it gets the same kernel as a block. Its accumulator
    and the elementwise ops that follow go into the region. If the weight
    differs along a batch, the op stands in an `scf.for` over that batch.
  }];
  let dependentDialects = Glu_RaisedDialects;
}

def GluDecomposePass : Pass<"glu-decompose"> {
  let summary = "Rewrite glu ops on tensors as plain linalg";
  let description = [{
    Each projection becomes a zero fill and a contraction into f32 for each of
    its matrices, then one elementwise `linalg.generic`. Named activations
    become their defining formulas in `arith` and `math`. `glu.moe` first checks
    its indices and gathers a matrix for each choice, and ends in a weighted sum.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect",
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
