//===- PackKernel.h - The CPU kernel that packs a weight ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H

#include "../Common/Outliner.h"
#include "VectorBuilder.h"
#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// Checks that the panels of `op`, which is on memrefs, suit some dot step.
LogicalResult verifyPackKernel(PackOp op);

void emitPackKernel(VectorBuilder &b, PackOp op, Index threads,
                    Outliner &outliner);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H
