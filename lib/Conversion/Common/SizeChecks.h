//===- SizeChecks.h - Run-time checks of dynamic sizes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_SIZECHECKS_H
#define GLU_LIB_CONVERSION_COMMON_SIZECHECKS_H

#include "KernelBuilder.h"
#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// A message that names `op`, its place in the source and the `problem`.
std::string describeFailure(Operation *op, const Twine &problem);

/// Fails the call with that message unless `condition` holds.
void emitCheck(KernelBuilder &b, Operation *op, Value condition,
               const Twine &problem);

/// Checks those sizes of `op` that its verifier could not.
void emitSizeChecks(KernelBuilder &b, BlockOpInterface op);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_SIZECHECKS_H
