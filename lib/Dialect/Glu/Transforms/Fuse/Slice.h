//===- Slice.h - Ops that take evenly spaced elements ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::glu {

class Dataflow;

/// Each list has an item for each dimension of the source.
struct Slice {
  OpOperand *source;
  /// `ShapedType::kDynamic` where unknown.
  SmallVector<int64_t> offsets = {}, strides = {};
  SmallVector<OpFoldResult> sizes = {};
  /// The dimensions that the result lacks.
  llvm::SmallBitVector dropped = {};
  /// In place of the lists, if a linalg op takes the whole source: how it is
  /// indexed.
  AffineMap map = {};
};

/// Matches `tensor.extract_slice`, and two uses of `tensor.extract`: TOSA's
/// strided slice, at evenly spaced constant indices, and torch-mlir's broadcast
/// of a tensor with a dynamic size.
std::optional<Slice> matchSlice(Dataflow &flow, Operation *op);

/// The loop of the enclosing linalg op, if `index` counts through it and it is
/// as long as `dim` of `tensor`.
std::optional<unsigned> matchLoopIndex(Dataflow &flow, Value index,
                                       Value tensor, int64_t dim);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H
