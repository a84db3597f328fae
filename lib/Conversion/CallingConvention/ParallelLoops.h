//===- ParallelLoops.h - Parallel loops on the caller's threads -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_CALLINGCONVENTION_PARALLELLOOPS_H
#define GLU_LIB_CONVERSION_CALLINGCONVENTION_PARALLELLOOPS_H

#include "../Common/Outliner.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::glu {

/// Replaces `loop`, which has one dimension and no results, with a call to the
/// `parallelFor` of `context`.
void lowerParallelLoop(scf::ForallOp loop, Value context, Outliner &outliner);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_CALLINGCONVENTION_PARALLELLOOPS_H
