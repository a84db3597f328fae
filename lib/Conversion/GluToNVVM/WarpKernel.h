//===- WarpKernel.h - The kernel of the warps form ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_WARPKERNEL_H
#define GLU_LIB_CONVERSION_GLUTONVVM_WARPKERNEL_H

#include "KernelModule.h"
#include "Product.h"

namespace mlir::glu {

/// Launches a kernel that takes any operands on any target. With narrow tiles
/// and deep stages, it is also the one for few tokens.
///
/// ```
/// each block, for its tile and its part of the features
///   start to copy the first stages, weights even before the last kernel ends
///   for each step
///     wait for its stage, start to refill the last, decode any codes, multiply
///   put the warps' sums in shared memory
///   if the features are split: publish the sums; only the last part goes on
///   add the sums in a fixed order, apply the region, write the result
/// ```
///
/// In a mixture, there are blocks for the most tiles that a routing can need.
void launchWarpKernel(GpuBuilder &b, KernelModule &kernels,
                      const Product &product, GpuTilingAttr tiling);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_WARPKERNEL_H
