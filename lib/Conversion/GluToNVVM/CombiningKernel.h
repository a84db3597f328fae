//===- CombiningKernel.h - The last kernel of a mixture -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_COMBININGKERNEL_H
#define GLU_LIB_CONVERSION_GLUTONVVM_COMBININGKERNEL_H

#include "Grouping.h"
#include "KernelModule.h"

namespace mlir::glu {

/// Launches a kernel that adds the rows of `weighted` that each token has, in
/// the order of its choices, and rounds the sums into `output`.
void launchCombiningKernel(GpuBuilder &b, KernelModule &kernels,
                           const Grouping &grouping, const Matrix &weighted,
                           const Matrix &output);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_COMBININGKERNEL_H
