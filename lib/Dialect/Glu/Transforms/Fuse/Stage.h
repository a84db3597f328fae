//===- Stage.h - From tensor ops to one scalar function -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H

#include "Contraction.h"
#include "Dataflow.h"

#include <variant>

namespace mlir::glu {

/// A projection as found in the program: what becomes a `Projection`.
struct Stage {
  /// The tensor that the stage computes.
  View result;
  /// The gate first.
  SmallVector<View, 2> weights;
  SmallVector<View> extras;
  /// Takes the sums, then the extras.
  std::unique_ptr<Block> body;
  /// Whether the body does more than scale and shift the sums.
  bool isGate;
};

/// What stood in the way of a match.
struct Obstacle {
  std::string reason;
  Location loc;
};

template <typename T>
using OrObstacle = std::variant<T, Obstacle>;

/// Writes `result`, an exit of `cone`, as a scalar function of the contractions
/// that the cone grew from. The function yields a `type`.
OrObstacle<Stage> traceStage(Dataflow &flow, const Cone &cone,
                             ArrayRef<Contraction> contractions,
                             const View &result, Type type);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H
