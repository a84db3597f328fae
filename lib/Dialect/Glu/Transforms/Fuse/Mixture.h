//===- Mixture.h - Blocks whose matrices are gathered ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MIXTURE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MIXTURE_H

#include "Decoding.h"

namespace mlir::glu {

/// What `glu.moe` has beyond `glu.ffn`. As found, it is a block with a batch of
/// rows, one for each choice of each token.
struct Mixture {
  int64_t experts, choices;
  std::unique_ptr<Formula> formula;
  /// Values of the formula: a row's operands of `route`. All that they read has
  /// a view.
  Value expert, weight;
  /// For each weight of each stage.
  SmallVector<DecodingFinding, 0> decodings;
  /// For each extra of each stage.
  SmallVector<Extent> extents;
  /// Gathers whose asserts have become a part of `expert`.
  SmallVector<Operation *> asserters;
};

/// Finds the routing of a block's two stages. Each run of the last one's result
/// is a token. On success, the stages get stacks in the place of gathers, and
/// the last yields f32 without the routing's weight.
OrObstacle<Mixture> matchMixture(Dataflow &flow, const View &input,
                                 Stage &hidden, Stage &last);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_MIXTURE_H
