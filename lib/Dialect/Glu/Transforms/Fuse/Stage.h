//===- Stage.h - From tensor ops to one scalar function -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H

#include "Contraction.h"
#include "Dataflow.h"
#include "Sum.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"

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

inline Extent getExtent(bool byToken, bool byUnit) {
  return byToken ? (byUnit ? Extent::PerElement : Extent::PerToken)
                 : (byUnit ? Extent::PerUnit : Extent::Uniform);
}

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

/// The same for the terms of `sum`, which reads the last exit of `cone`. The
/// run of `result` is their number. The function yields f32, and may take
/// integers.
OrObstacle<Stage> traceTerms(Dataflow &flow, const Cone &cone,
                             const Contraction &contraction, const Sum &sum,
                             const View &result);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_STAGE_H
