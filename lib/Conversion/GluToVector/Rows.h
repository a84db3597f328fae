//===- Rows.h - Operands with one row for each token ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_ROWS_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_ROWS_H

#include "VectorBuilder.h"
#include "glu/Schedule/Geometry.h"

namespace mlir::glu {

/// The input of a projection for one block of tokens, in scratch memory and in
/// the operand type. It lies as [chunk][token][feature in chunk], so that a
/// register tile finds its rows at constant offsets and successive tiles read
/// one stream.
struct TokenBlock {
  Pointer origin;
  Index tokens, features;
  Geometry geometry;

  int64_t getDepth() const { return geometry.tiling.getDepth(); }

  Pointer at(Index token, Index feature) const {
    return origin + (feature / getDepth() * tokens + token) * getDepth() +
           feature % getDepth();
  }

  /// The elements that the block takes.
  Index getSize() const { return tokens * roundUp(features, getDepth()); }

  /// Zeroes what a tile reads past the last feature of `token`. Must come
  /// before the features are written.
  void clearPadding(VectorBuilder &b, Index token) const;
};

/// Calls `body` for each vector of the columns `range` of a row that has
/// `columns`, with its first column and, if it may be short, its length.
void forEachVector(VectorBuilder &b, Interval range, Index columns,
                   int64_t lanes,
                   function_ref<void(Index, std::optional<Index>)> body);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_ROWS_H
