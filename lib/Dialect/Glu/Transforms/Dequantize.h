//===- Dequantize.h - Quantized weights as linalg -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_DEQUANTIZE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_DEQUANTIZE_H

#include "glu/Dialect/Glu/IR/Projection.h"

namespace mlir::glu {

/// The matrix that a quantized tensor without a part stands for.
Weight dequantize(ImplicitLocOpBuilder &b, const Weight &weight);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_DEQUANTIZE_H
