//===- Rewrite.h - From a match to a glu op -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_REWRITE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_REWRITE_H

#include "Matcher.h"

namespace mlir::glu {

/// Puts a glu op in the place of `match`, and erases what that leaves dead.
void rewrite(Dataflow &flow, Match match);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_REWRITE_H
