//===- BlockKernel.h - The CPU kernel of a block --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H

#include "Phases.h"

namespace mlir::glu {

/// Emits the kernel of a block op without experts: for each batch of tokens,
/// each phase as a parallel loop.
void emitBlockKernel(VectorBuilder &b, BlockOpInterface op, Phases &phases);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H
