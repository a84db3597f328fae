//===- Int8Dot.h - Quantized weights times rounded tokens -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_INT8DOT_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_INT8DOT_H

#include "QuantizedWeight.h"
#include "Rows.h"

namespace mlir::glu {

/// Fills the records of one token of `input` from its floats. `weights` are
/// those that will read them.
void roundToken(VectorBuilder &b, const TokenBlock &input, Index token,
                ArrayRef<Weight> weights);

/// Adds the products of one packet to `sums`, which has the vectors of `weight`
/// for each row of `tile`. The first's records for the packet are at `records`,
/// and `position` tells which weight of its projection this is.
KernelBuilder::Values accumulateInt8(VectorBuilder &b, const TokenBlock &input,
                                     const TokenTile &tile, Pointer records,
                                     QuantizedWeight &weight, size_t position,
                                     Index packet, ValueRange sums);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_INT8DOT_H
