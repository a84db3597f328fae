//===- DecomposeBlock.h - The block ops as linalg -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_DECOMPOSEBLOCK_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_DECOMPOSEBLOCK_H

#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// The result of `op`, which is on tensors, from upstream ops.
Value decomposeBlock(ImplicitLocOpBuilder &b, BlockOpInterface op);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_DECOMPOSEBLOCK_H
