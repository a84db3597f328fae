//===- Product.h - One projection, as its GPU kernel sees it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H
#define GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H

#include "Grouping.h"

namespace mlir::glu {

/// Where the parts of a split tile meet.
struct Rendezvous {
  /// [tile][part][token][column], in f32.
  Pointer sums;
  /// For each tile, how many of its parts have arrived.
  Pointer counters;
  Index tiles = 0;
};

/// In a mixture, the tokens of a tile or a product are the rows of a grouping.
struct Tile {
  /// The first of each.
  Index token, unit;
  /// Where the tokens end that have the same weights, and whose those are.
  Index tokenEnd, expert;
};

/// Tiles that cover a result. There is one even if it has no units.
struct TileGrid {
  /// With a `grouping`, has as many tiles as there can be.
  TileGrid(Index tokens, Index units, GpuTilingAttr tiling,
           const Grouping *grouping);

  const Grouping *grouping;
  Index tokens;
  /// The tokens of a tile, which is a whole cluster's, and its units.
  int64_t tileTokens, tileUnits;
  Index tokenTiles, unitTiles;

  Index size() const { return tokenTiles * unitTiles; }

  /// In a kernel: the tiles that there really are.
  TileGrid resolve(GpuBuilder &b) const;

  /// Tiles that are near in number share operands, which then stay in the L2.
  Tile locate(GpuBuilder &b, Index number) const;
};

/// The operands of one projection in global memory.
struct Product {
  Product(GpuBuilder &b, const GpuOperands &operands, Matrix input,
          Matrix output);

  const GpuOperands &operands;
  /// A row for each token.
  Matrix input, output;
  /// A row for each column of a tile.
  SmallVector<Matrix, 2> matrices;
  /// Those of each matrix.
  SmallVector<SmallVector<Matrix, 0>, 2> factors;
  /// Nothing for a scalar.
  SmallVector<std::optional<Matrix>, 1> extras;
  /// The op's own. Its first kernel resets the counters for the second.
  Rendezvous rendezvous;
  /// That of a mixture, whose weights are stacks.
  const Grouping *grouping = nullptr;

  Index getFeatures() const { return input.columns.size; }
  Index getUnits() const { return output.columns.size; }
  TileGrid getGrid(GpuTilingAttr tiling) const {
    return {output.rows.size, getUnits(), tiling, grouping};
  }

  /// Whether the input has the op's tokens, and the output rows of a grouping.
  bool gathers() const { return grouping && !operands.followsKernel; }
  /// With the rows of the output, up to the end of the tokens of `tile`.
  Matrix getInput(GpuBuilder &b, const Tile &tile) const;

  /// What every thread of a block of `threads` does once earlier kernels have
  /// finished.
  void resetCounters(GpuBuilder &b, int64_t threads) const;

  /// What a row of the output stands for.
  struct Row {
    Index token, choice, expert;
    /// The f32 by which a mixture's down projection multiplies it, or null.
    Value weight;
  };
  /// Past the end of the tile's tokens, the last of them.
  Row describe(GpuBuilder &b, const Tile &tile, Index token) const;

  /// The result for one sum of each weight. Past the edge of the result it is
  /// meaningless, but reads nothing out of bounds.
  Value finish(GpuBuilder &b, const Row &row, Index unit,
               ValueRange sums) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H
