//===- WarpMultiply.h - A warp's share of a tile --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_WARPMULTIPLY_H
#define GLU_LIB_CONVERSION_GLUTONVVM_WARPMULTIPLY_H

#include "GpuBuilder.h"

namespace mlir::glu {

/// Multiplies a warp's tokens, columns and features of one stage. Sums are in
/// the order of `getPlaces`.
class WarpMultiply {
public:
  /// With `mma.sync` if the operands fit tensor cores, and with FMA otherwise.
  static std::unique_ptr<WarpMultiply> create(GpuBuilder &b,
                                              const GpuGeometry &geometry);
  virtual ~WarpMultiply() = default;

  /// Where in the tile a sum belongs.
  struct Place {
    Index token, column;
  };
  virtual SmallVector<Place> getPlaces() = 0;

  /// Adds the products of the stage at `stage` bytes to `sums`. The warp's
  /// share shrinks, by halves, to the first `wanted` tokens of the tile.
  GpuBuilder::Values accumulate(Index stage, ValueRange sums, Index wanted);

  /// Which of the warps that share the features this one is.
  Index getFeatureWarp() const { return featureWarp; }

protected:
  WarpMultiply(GpuBuilder &b, const GpuGeometry &geometry);

  /// Leaves the sums of all but the warp's first `count` tokens as they are.
  virtual GpuBuilder::Values accumulateFirst(int64_t count, Index stage,
                                             ValueRange sums) = 0;

  /// Sixteen of the warp's columns.
  struct ColumnGroup {
    const SharedTile &matrix;
    /// The first of them, in its matrix and in the whole tile.
    Index line, column;
  };

  GpuBuilder &b;
  const GpuGeometry &geometry;
  Index lane, featureWarp;
  Index firstToken, firstFeature;
  int64_t tokens, features;
  SmallVector<ColumnGroup> groups;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_WARPMULTIPLY_H
