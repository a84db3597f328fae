//===- PackKernel.h - The CPU kernel that packs a weight ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H

#include "../Common/Outliner.h"
#include "VectorBuilder.h"
#include "glu/Schedule/Geometry.h"

namespace mlir::glu {

/// Checks that the panels of `op`, which is on memrefs, suit the target.
LogicalResult verifyPackKernel(PackOp op, const CpuTarget &target);

void emitPackKernel(VectorBuilder &b, PackOp op, const CpuTarget &target,
                    Index threads, Outliner &outliner);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_PACKKERNEL_H
