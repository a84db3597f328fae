//===- BlockVerifier.h - Constraints of the block ops ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_IR_BLOCKVERIFIER_H
#define GLU_LIB_DIALECT_GLU_IR_BLOCKVERIFIER_H

#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// Checks that the type of `weight` fits its layout.
LogicalResult verifyWeight(Operation *op, const Weight &weight, bool isStacked);

LogicalResult verifyBlock(BlockOpInterface op);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_IR_BLOCKVERIFIER_H
