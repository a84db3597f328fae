//===- Gather.h - Tensors whose rows are picked from a stack --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_GATHER_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_GATHER_H

#include "Decoding.h"

namespace mlir::glu {

/// A tensor that holds, for each batch, the matrix or vector of one expert.
struct Gather {
  /// Its batch counts the experts.
  View stack;
  Lookup lookup;
  /// If set, a value of the formula: where it is false, a row is all NaN. That
  /// is what `jnp.take` makes of an index out of range.
  Value isValid;
  /// In place of `stack`, if a matrix is decoded from gathered codes.
  std::optional<Decoding> decoding;
};

/// Only reads. What depends on the row is written into `formula`.
std::optional<Gather> matchGather(Dataflow &flow, Formula &formula,
                                  const View &rows);

/// Whether each batch of `rows` comes from a stack's entry, as the whole of it
/// or with arithmetic, at an index known only at run time.
bool isGathered(Dataflow &flow, const View &rows);

/// If `matrices` are gathered, the size that `glu.moe` is not raised with.
std::optional<Obstacle> checkGatherSizes(Dataflow &flow, const View &matrices);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_GATHER_H
