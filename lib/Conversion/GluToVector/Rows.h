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

/// The input of a projection for one block of tokens, in scratch memory and as
/// floats. It lies as [chunk][token][feature in chunk], so that a register tile
/// finds its rows at constant offsets and successive tiles read one stream.
struct TokenBlock {
  Pointer origin;
  Index tokens, features;
  Geometry geometry;
  /// For an integer dot step: the same tokens, rounded, in the same order.
  Pointer records;

  int64_t getDepth() const { return geometry.tiling.getDepth(); }

  Pointer at(Index token, Index feature) const {
    return origin + (feature / getDepth() * tokens + token) * getDepth() +
           feature % getDepth();
  }

  /// The i32 words of a record, which holds one block of features.
  enum RecordField : int64_t {
    /// As f32: what an integer counts, and the sum of the rounded features.
    Scale,
    Sum,
    /// For each of two weights, what its sum of integer products starts from.
    Starts,
    Codes = Starts + 2
  };
  static int64_t getRecordWords(DotStep dot) { return Codes + dot.block / 4; }
  int64_t getRecordWords() const { return getRecordWords(geometry.dot); }
  /// The words from one token of a chunk to the next.
  int64_t getRecordPitch() const {
    return getDepth() / geometry.dot.block * getRecordWords();
  }

  Pointer atRecord(Index token, Index feature) const {
    return records +
           (feature / getDepth() * tokens + token) * getRecordPitch() +
           feature % getDepth() / geometry.dot.block * getRecordWords();
  }

  /// The elements that the block takes.
  Index getSize() const { return tokens * roundUp(features, getDepth()); }

  /// Zeroes what a tile reads past the last feature of `token`. Must come
  /// before the features are written.
  void clearPadding(VectorBuilder &b, Index token) const;
};

/// The fewest and the most tokens that a block can have.
struct RowBounds {
  int64_t min, max;
};

/// The tokens of a register tile. If it has a row to spare, that repeats the
/// last token.
struct TokenTile {
  Interval range;
  int64_t rows;

  /// How far the token of a row is from the first.
  Index getOffset(int64_t row) const {
    return row != 0 && row + 1 == rows ? range.size() - 1 : row;
  }
};

/// Calls `body` for each vector of the columns `range` of a row that has
/// `columns`, with its first column and, if it may be short, its length.
void forEachVector(VectorBuilder &b, Interval range, Index columns,
                   int64_t lanes,
                   function_ref<void(Index, std::optional<Index>)> body);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_ROWS_H
