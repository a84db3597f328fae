//===- Matcher.h - Finding blocks -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MATCHER_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MATCHER_H

#include "Decoding.h"
#include "Mixture.h"

namespace mlir::glu {

/// Everything that one glu op replaces and needs.
struct Match {
  Location loc;
  View input;
  /// One for `glu.gated_matmul`, two for `glu.ffn` and `glu.moe`.
  SmallVector<Stage, 2> stages = {};
  /// The ops that are dead once the last stage's result is replaced.
  SmallVector<Operation *> covered = {};
  /// For each weight of each stage, how it comes from codes.
  SmallVector<DecodingFinding, 0> decodings = {};
  std::optional<Mixture> mixture = std::nullopt;
  /// If matrices are gathered: why this is no mixture, or one that leaves the
  /// sum of the choices to the program.
  std::optional<Obstacle> routingObstacle = std::nullopt;
};

/// A match, and what kept it from being larger or from being at all. With
/// neither, the ops do not resemble a block.
struct Finding {
  std::optional<Match> match;
  std::optional<Obstacle> obstacle;
};

// Matchers only read. `seed` is a candidate for a `Contraction`.

/// Two projections of one input and their gate, with the down projection if one
/// follows.
Finding matchGatedBlock(Dataflow &flow, Operation *seed);

/// One projection, an activation and a down projection.
Finding matchPlainBlock(Dataflow &flow, Operation *seed);

/// One projection and the elementwise ops after it.
Finding matchMatmul(Dataflow &flow, Operation *seed);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MATCHER_H
