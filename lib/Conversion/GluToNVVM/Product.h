//===- Product.h - One projection, as its GPU kernel sees it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H
#define GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H

#include "../Common/Matrix.h"
#include "GpuBuilder.h"

namespace mlir::glu {

/// Where the parts of a split tile meet.
struct Rendezvous {
  /// [tile][part][token][column], in f32.
  Pointer sums;
  /// For each tile, how many of its parts have arrived.
  Pointer counters;
  Index tiles = 0;
};

/// The first token and the first unit of a tile.
struct Tile {
  Index token, unit;
};

/// Tiles that cover a result. There is one even if it has no units.
struct TileGrid {
  TileGrid(Index tokens, Index units, GpuTilingAttr tiling);

  /// The tokens of a tile, which is a whole cluster's, and its units.
  int64_t tileTokens, tileUnits;
  Index tokenTiles, unitTiles;

  Index size() const { return tokenTiles * unitTiles; }

  /// Tiles that are near in number share operands, which then stay in the L2.
  Tile locate(Index number) const;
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

  Index getTokens() const { return input.rows.size; }
  Index getFeatures() const { return input.columns.size; }
  Index getUnits() const { return output.columns.size; }

  /// What every thread of a block of `threads` does once earlier kernels have
  /// finished.
  void resetCounters(GpuBuilder &b, int64_t threads) const;

  /// The result for one sum of each weight. Past the edge of the result it is
  /// meaningless, but reads nothing out of bounds.
  Value finish(GpuBuilder &b, Index token, Index unit, ValueRange sums) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_PRODUCT_H
