//===- Multiply.h - The loop nest that multiplies -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_MULTIPLY_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_MULTIPLY_H

#include "Rows.h"

namespace mlir::glu {

/// A piece of the product of a block of tokens with one matrix.
struct Product {
  Interval tokens;
  /// No more than the tiling's width, and starting at a whole quantum.
  Interval units;
  /// Receives the f32 sums, as [token][unit]: a row of the tiling's width for
  /// each token of the block.
  Pointer sums;
  /// Which weight of its projection it is.
  size_t position;
};

/// Emits `product.sums = input · weight`. It takes stack memory, so it must be
/// the body of a function.
void emitMultiply(VectorBuilder &b, const TokenBlock &input, RowBounds bounds,
                  const Weight &weight, const Product &product);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_MULTIPLY_H
