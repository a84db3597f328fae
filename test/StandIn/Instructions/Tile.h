//===- Tile.h - What mma and wgmma share ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_INSTRUCTIONS_TILE_H
#define GLU_TEST_STANDIN_INSTRUCTIONS_TILE_H

#include "Machine/Machine.h"

namespace mlir::glu::standin {

/// A warp multiplies 16 rows of A, 16 deep, by columns of B in eights.
constexpr unsigned tileRows = 16, tileDepth = 16, tileColumns = 8;

using TileA = float[tileRows][tileDepth];
using TileB = float[tileDepth][tileColumns];

/// Sets the four rows `d` to `a * b` plus the four rows `c`.
void multiplyTile(Warp &w, const TileA &a, const TileB &b, const Row *c,
                  const Row *d);

/// Takes the types of A and B, which must both be f16 or both bf16.
Type takeFactorType(Statement &s);

inline void requireWholeWarp(Mask lanes) {
  if (lanes != allLanes)
    undefined("this instruction needs all 32 lanes of the warp");
}

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_INSTRUCTIONS_TILE_H
