//===- Sum.h - Linalg ops that add up the choices of a token --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SUM_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SUM_H

#include "View.h"

namespace mlir::glu {

/// A linalg op that adds a term to its destination for each iteration of its
/// reductions: a plain sum, a dot product, or any other arithmetic.
struct Sum {
  Operation *op;
  /// A value in its body, and the ops there that compute it, in order.
  Value term;
  SmallVector<Operation *> steps;
  /// How many terms each element gets.
  int64_t count;

  static std::optional<Sum> match(Operation *op);
};

/// Whether the linalg op that defines `result` starts from zeros.
bool startsFromZero(Dataflow &flow, const View &result);

/// The result of the only op that reads `sums`, if that just copies them or
/// rounds them to a type that glu ops take. Otherwise `sums`.
Value skipRounding(Value sums);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SUM_H
