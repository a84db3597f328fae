//===- FastActivations.h - Activations on special function units ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_FASTACTIVATIONS_H
#define GLU_LIB_CONVERSION_GLUTONVVM_FASTACTIVATIONS_H

#include "GpuBuilder.h"

namespace mlir::glu {

/// If `op` is an activation that is built on the sigmoid, emits it on its
/// operand in `values` with the hardware's approximate exponential and
/// reciprocal. Their error vanishes when the result is rounded to 16 bits.
/// Returns null for any other op.
Value emitFastActivation(GpuBuilder &b, Operation *op, const IRMapping &values);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_FASTACTIVATIONS_H
