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

/// Fills a padded tile from a matrix that has a row for each of its lines.
struct TileCopy {
  Matrix source;
  SharedTile tile;
  Index firstLine;
  int64_t threads;

  /// Starts to copy the features from `firstFeature` on into the stage at
  /// `stage` bytes, with zeros past the last feature. Uses the widest
  /// `cp.async` that the alignment allows, and plain stores if none does.
  void start(GpuBuilder &b, Index firstFeature, Index stage) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_TILECOPY_H
