//===- Grouping.h - The choices of a mixture, sorted by expert ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_GROUPING_H
#define GLU_LIB_CONVERSION_GLUTONVVM_GROUPING_H

#include "../Common/Matrix.h"
#include "GpuBuilder.h"

namespace mlir::glu {

/// A choice is one of a token's experts; they are numbered token by token.
/// Between the kernels of a mixture, each has a row. An expert's rows are a
/// group, in the order of its choices. Groups lie in the order of the experts.
///
/// Only the device learns the groups. The host has bounds.
struct Grouping {
  /// For tiles of the tilings in `schedule`. The caller sets `memory`.
  Grouping(GpuBuilder &b, BlockOpInterface op, Index tokens,
           GpuScheduleAttr schedule);

  /// A group starts at a multiple of this, so that TMA stores whole boxes.
  static constexpr int64_t kAlignment = GpuGeometry::kResultBoxTokens;
  /// The row of a choice of no expert.
  static constexpr int64_t kNoRow = -1;

  Index experts, perToken, choices;
  /// The routing, with a row for each choice.
  Matrix indices, weights;
  /// Each cuts all groups into slabs, which are the rows of a tile.
  SmallVector<int64_t, 4> heights;
  /// Holds `getWords` of i32.
  Pointer memory;

  Index getMostSlabs(int64_t height) const;
  /// At least one.
  Index getMostRows() const {
    return max(getMostSlabs(kAlignment), 1) * kAlignment;
  }
  Index getWords() const { return getTableOffset(/*height=*/0); }

  Pointer getRowOf(Index choice) const { return memory + choice; }
  Pointer getChoiceOf(Index row) const { return memory + choices + row; }
  Pointer getSlabCount(int64_t height) const {
    return memory + getTableOffset(height);
  }

  struct Slab {
    Index expert;
    /// From its first row to the end of its group.
    Interval rows;
  };
  Slab loadSlab(GpuBuilder &b, int64_t height, Index number) const;
  void storeSlab(GpuBuilder &b, int64_t height, Index number, Slab slab) const;

private:
  /// The end of the memory if there is no table for `height`.
  Index getTableOffset(int64_t height) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_GROUPING_H
