//===- WarpgroupMultiply.h - A warpgroup's share of a tile ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_WARPGROUPMULTIPLY_H
#define GLU_LIB_CONVERSION_GLUTONVVM_WARPGROUPMULTIPLY_H

#include "GpuBuilder.h"

namespace mlir::glu {

/// Multiplies a warpgroup's tokens by all columns of a stage with `wgmma`. An
/// accumulator is a struct that holds a thread's sums for 64 of the tokens.
class WarpgroupMultiply {
public:
  using Values = GpuBuilder::Values;

  WarpgroupMultiply(GpuBuilder &b, const GpuGeometry &geometry,
                    Index firstToken)
      : b(b), geometry(geometry), firstToken(firstToken) {}

  /// Accumulators for the first `tokens`.
  Values getZeros(int64_t tokens);

  /// Starts to add the products of the stage at `stage` bytes.
  Values start(Index stage, ValueRange accumulators);

  /// Afterwards, only the last stage that was started is still being read.
  void awaitAllButLast();

  /// Returns the sums of all accumulators, once they are final.
  Values awaitAll(ValueRange accumulators);

  /// Which sum lane 0 has for a token of its warp's 16, and a column. Each next
  /// lane is two columns further, and each next four lanes are a token further.
  static int64_t getRegister(int64_t token, int64_t column) {
    return column / 8 * 4 + token / 8 * 2 + column % 8;
  }

private:
  Value describe(Index offset, bool isTransposed);
  Values pin(Value accumulator);

  GpuBuilder &b;
  const GpuGeometry &geometry;
  Index firstToken;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_WARPGROUPMULTIPLY_H
