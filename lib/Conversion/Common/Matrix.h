//===- Matrix.h - Operands as rows and columns ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_MATRIX_H
#define GLU_LIB_CONVERSION_COMMON_MATRIX_H

#include "KernelBuilder.h"
#include "glu/Dialect/Glu/IR/Projection.h"

namespace mlir::glu {

/// One index that runs over several dimensions of a memref, the last of them
/// fastest. Without any dimension, it stays on one element.
struct Axis {
  Index size = 1;
  /// The first extent is never needed.
  SmallVector<Index, 2> extents, strides;
  /// If set, leads from any position to the one at which it is stored.
  std::function<Index(Index)> gather = nullptr;

  static Axis strided(Index size, Index stride) {
    return {size, {size}, {stride}};
  }

  /// The elements from position 0 to `position`.
  Index getOffset(Index position) const;

  /// The elements between neighbours, if that is the same for all.
  std::optional<Index> getStride() const;
};

/// An operand in memory. A stack of matrices is its first, and the way on to
/// the others.
struct Matrix {
  Pointer origin;
  Axis rows, columns;
  Axis stack = {};

  /// A memref with a row for each token, choice or expert, and a column for
  /// each unit.
  static Matrix ofTokens(KernelBuilder &b, const Extra &operand);
  /// A memref with a row for each unit and a column for each feature.
  static Matrix ofWeight(KernelBuilder &b, const Weight &weight);

  Type getElementType() const { return origin.getElementType(); }

  Pointer at(Index row, Index column) const {
    return origin + rows.getOffset(row) + columns.getOffset(column);
  }

  Matrix transposed() const { return {origin, columns, rows, stack}; }

  bool isStacked() const { return !stack.strides.empty(); }
  /// One matrix of a stack.
  Matrix select(Index position) const {
    return {origin + stack.getOffset(position), rows, columns};
  }
};

/// The number of tokens of an op's input or result.
Index countTokens(KernelBuilder &b, Value shaped);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_MATRIX_H
