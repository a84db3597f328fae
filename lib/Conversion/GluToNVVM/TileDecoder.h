//===- TileDecoder.h - From a stage's codes to a tile of floats -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_TILEDECODER_H
#define GLU_LIB_CONVERSION_GLUTONVVM_TILEDECODER_H

#include "../Common/Matrix.h"
#include "GpuBuilder.h"
#include "glu/Dialect/Glu/IR/Quantization.h"

namespace mlir::glu {

/// Decodes one step of a quantized weight within shared memory, with all
/// threads. Each takes runs of features that share their factors.
class TileDecoder {
public:
  /// `factors` have a row for each unit. Writes the table, if there is one.
  TileDecoder(GpuBuilder &b, const GpuGeometry &geometry, size_t matrix,
              SmallVector<Matrix, 0> factors, Index firstUnit);

  /// Reads the factors of a step from global memory. That comes before the wait
  /// for its codes, so that the two latencies overlap.
  void loadFactors(Index firstFeature);

  /// A barrier must come before this, and another before the result is read.
  void decode(Index stage);

private:
  struct Run {
    Index line, feature;
    /// False for threads that are left over.
    Value exists;
    std::optional<GroupTerms> terms;
  };

  GpuBuilder::Values loadBytes(const Run &run, Index stage);

  GpuBuilder &b;
  QuantizationAttr quantization;
  const SharedTile &codes, &floats;
  SmallVector<Matrix, 0> factors;
  Index firstUnit;
  SmallVector<Run> runs;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_TILEDECODER_H
