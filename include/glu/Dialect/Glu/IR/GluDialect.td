//===- GluDialect.td - The glu dialect ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUDIALECT_TD
#define GLU_DIALECT_GLU_IR_GLUDIALECT_TD

include "mlir/IR/DialectBase.td"

def Glu_Dialect : Dialect {
  let name = "glu";
  let cppNamespace = "::mlir::glu";
  let summary = "Gated linear units";
  let description = [{
    The block `(act(x·W) * (x·V))·W2` and its variants. The variant is a scalar
    region, so a gate that nobody has named gets the same kernel as SwiGLU.

    The last dimension of an input holds the features of one *token*; all
    dimensions before it count tokens. A *projection* multiplies each token by
    one or two matrices, and its columns are called *units*.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect",
    "::mlir::memref::MemRefDialect",
    "::mlir::tensor::TensorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    void registerAttributes();
  }];
}

#endif // GLU_DIALECT_GLU_IR_GLUDIALECT_TD
