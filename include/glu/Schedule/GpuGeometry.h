//===- GpuGeometry.h - The sizes that follow from a GPU tiling ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_GPUGEOMETRY_H
#define GLU_SCHEDULE_GPUGEOMETRY_H

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Schedule/GpuTarget.h"

namespace mlir::glu {

constexpr int64_t kWarpThreads = 32;
constexpr int64_t kWarpgroupThreads = 4 * kWarpThreads;
/// The most that one thread moves at once, and the alignment that TMA needs.
constexpr int64_t kChunkBytes = 16;

/// The shape of an `mma.sync`. Weights are its left operand, so that a tile can
/// have as few as eight tokens.
constexpr int64_t kMmaColumns = 16, kMmaTokens = 8, kMmaDepth = 16;
/// The tokens of a `wgmma`.
constexpr int64_t kWgmmaTokens = 64;
/// A row of a tile that TMA moves, which is the period of its swizzle.
constexpr int64_t kSwizzleBytes = 128, kSwizzleElements = kSwizzleBytes / 2;

/// The features in a chunk of codes of four bits.
constexpr int64_t kMinQuantizedDepth = 2 * kChunkBytes;

inline int64_t getBytes(Type type) { return type.getIntOrFloatBitWidth() / 8; }

/// What one kernel multiplies: its tokens by one or two matrices, whose units
/// stand side by side as the columns of a tile.
struct GpuOperands {
  Projection projection;
  Type inputType;
  /// Whether an earlier kernel of the same op wrote the input.
  bool followsKernel;

  /// One for each projection of `op`.
  static SmallVector<GpuOperands, 2> get(BlockOpInterface op);

  bool areQuantized() const;
  /// Tensor cores need one 16-bit type throughout. All else runs in true f32.
  bool fitTensorCores() const;
  /// Whether they also lie as `wgmma` can read them, alignment apart.
  bool fitWgmma() const;

  /// Whether gate and value are neighbours in memory, and so are read as one
  /// matrix with twice the columns.
  bool arePaired() const;
  /// The weights that are read as a matrix each.
  ArrayRef<Weight> getMatrices() const;
};

/// One stage's share of an operand in shared memory: `lines` tokens or columns
/// of `depth` features.
struct SharedTile {
  Type elementType;
  int64_t lines, depth;
  /// Whether a row in memory holds one feature of all lines.
  bool isTransposed;
  /// Bytes from the start of the stage, and after each row.
  int64_t offset, padding;
  /// A decoded tile lies behind the ring, and counts from the ring's start.
  bool isDecoded = false;

  int64_t getRows() const { return isTransposed ? depth : lines; }
  int64_t getRowLength() const { return isTransposed ? lines : depth; }
  int64_t getPitch() const {
    return getRowLength() * getBytes(elementType) + padding;
  }
  int64_t getEnd() const { return offset + getRows() * getPitch(); }
};

/// A tiling on its operands.
struct GpuGeometry {
  GpuGeometry(GpuTilingAttr tiling, const GpuOperands &operands);

  GpuTilingAttr tiling;
  const GpuOperands &operands;
  SharedTile input;
  /// For each matrix, what a stage holds and what is multiplied. They differ if
  /// it is quantized; the decoded tile is then followed by any table.
  SmallVector<SharedTile, 2> stored, matrices;
  int64_t decodedBytes = 0;

  bool usesWgmma() const { return tiling.getForm() != GpuForm::Warps; }

  int64_t getColumns() const {
    return tiling.getUnits() * operands.projection.weights.size();
  }
  /// The column that holds the first unit of a weight, and the step to the
  /// next.
  int64_t getFirstColumn(size_t weight) const;
  int64_t getColumnStep() const { return operands.arePaired() ? 2 : 1; }

  int64_t getThreads() const;
  /// The f32 sums of one thread.
  int64_t getAccumulators() const;
  int64_t getStageBytes() const { return stored.back().getEnd(); }
  int64_t getRingBytes() const { return tiling.getStages() * getStageBytes(); }
  int64_t getSharedBytes() const;

  /// For `warps`: the grid of warps.
  int64_t getTokenWarps() const { return tiling.getWarps()[0]; }
  int64_t getUnitWarps() const { return tiling.getWarps()[1]; }
  int64_t getFeatureWarps() const { return tiling.getWarps()[2]; }
  /// The drained ring holds a row of sums for each feature warp and token. At
  /// this length, a warp's stores meet in no bank.
  int64_t getSumPitch() const { return getColumns() + 4; }

  /// For `wgmma`: the tokens that one warpgroup multiplies.
  int64_t getWarpgroupTokens() const {
    return tiling.getTokens() / (tiling.getForm() == GpuForm::PingPong ? 1 : 2);
  }
  /// After the ring, each of the eight multiplying warps has two boxes through
  /// which results leave. A pair of barriers for each stage comes last.
  static constexpr int64_t kResultBoxTokens = 16;
  static constexpr int64_t kResultBoxBytes = kResultBoxTokens * kSwizzleBytes;
  static constexpr int64_t kBarrierBytes = 8;
  int64_t getBarrierOffset() const {
    return getRingBytes() + 8 * 2 * kResultBoxBytes;
  }
};

/// Checks that `op` has schedules for a GPU and that `target` can follow them.
LogicalResult verifySchedules(BlockOpInterface op, const GpuTarget &target);

} // namespace mlir::glu

#endif // GLU_SCHEDULE_GPUGEOMETRY_H
