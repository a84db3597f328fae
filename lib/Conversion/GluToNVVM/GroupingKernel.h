//===- GroupingKernel.h - The first kernel of a mixture -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_GROUPINGKERNEL_H
#define GLU_LIB_CONVERSION_GLUTONVVM_GROUPINGKERNEL_H

#include "Grouping.h"
#include "KernelModule.h"

namespace mlir::glu {

/// Launches the kernel that fills `grouping`, with a block for each expert.
/// Each reads the whole routing, so none waits for another.
///
/// ```
/// check a share of the indices
/// count the choices of each earlier expert, and each warp's of its own
/// add up the rows and slabs that the earlier experts take
/// list its own slabs, and give its choices their rows
/// ```
///
/// An index out of range fails an assertion. Apart from that it chooses none.
void launchGroupingKernel(GpuBuilder &b, KernelModule &kernels,
                          const Grouping &grouping);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_GROUPINGKERNEL_H
