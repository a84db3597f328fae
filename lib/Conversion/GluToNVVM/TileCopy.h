//===- TileCopy.h - From global to shared memory, by all threads ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_TILECOPY_H
#define GLU_LIB_CONVERSION_GLUTONVVM_TILECOPY_H

#include "../Common/Matrix.h"
#include "GpuBuilder.h"

namespace mlir::glu {

/// The bytes into shared memory of an element of a padded tile, when the
/// present stage is at `stage`.
inline Index locate(const SharedTile &tile, Index stage, Index line,
                    Index feature) {
  if (tile.isTransposed)
    std::swap(line, feature);
  Index row = (tile.isDecoded ? 0 : stage) + line * tile.getPitch();
  return row + feature * getBytes(tile.elementType) + tile.offset;
}

/// Whether each row of `matrix` is dense and starts at a multiple of `bytes`.
Value hasAlignedRows(GpuBuilder &b, const Matrix &matrix, int64_t bytes);

/// An element of `matrix`, or zero past its edge.
Value loadOrZero(GpuBuilder &b, const Matrix &matrix, Index row, Index column);

/// The offset of a row's byte in a tile or box with TMA's swizzle.
inline Index locateSwizzled(Index row, Index byte) {
  constexpr int64_t kChunks = kSwizzleBytes / kChunkBytes;
  Index start = row * kSwizzleBytes;
  return start + (byte ^ (row % kChunks * kChunkBytes));
}

/// Fills a tile from a matrix that has a row for each of its lines, with the
/// first `threads` of a block. A tile without padding is swizzled.
struct TileCopy {
  /// Looks up a thread's rows, if they are gathered, for all steps.
  TileCopy(GpuBuilder &b, Matrix source, const SharedTile &tile,
           Index firstLine, int64_t threads);

  Matrix source;
  SharedTile tile;
  Index firstLine;
  int64_t threads;
  /// The start of the row of each chunk that this thread gathers.
  SmallVector<Pointer, 0> gathered;

  /// Starts to copy the features from `firstFeature` on into the stage at
  /// `stage` bytes, with zeros past the last feature. Uses the widest
  /// `cp.async` that the alignment allows, and plain stores if none does.
  void start(GpuBuilder &b, Index firstFeature, Index stage) const;
  /// The same, if the rows are known to be aligned to chunks and the tile is
  /// not transposed.
  void startAligned(GpuBuilder &b, Index firstFeature, Index stage) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_TILECOPY_H
