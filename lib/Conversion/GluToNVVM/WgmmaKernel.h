//===- WgmmaKernel.h - The kernel of Hopper's two forms -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_WGMMAKERNEL_H
#define GLU_LIB_CONVERSION_GLUTONVVM_WGMMAKERNEL_H

#include "KernelModule.h"
#include "Product.h"

namespace mlir::glu {

/// On the host: whether TMA can address all operands of `product`.
Value fitsTma(GpuBuilder &b, const Product &product, GpuTilingAttr tiling);

/// Launches a persistent kernel of three warpgroups.
///
/// ```
/// one thread of the first, for each tile and step:
///   wait until a stage is free; load the tokens, and a share of the cluster's
///   weights, into it by TMA
/// the other two, for each of their tiles:
///   for each step: wait for its stage, start wgmma, free the stage before
///   apply the region to the accumulators; store the results by TMA
/// ```
///
/// TMA cannot gather. Where a mixture needs that, all threads of the first
/// warpgroup copy the tokens with `cp.async`.
void launchWgmmaKernel(GpuBuilder &b, KernelModule &kernels,
                       const Product &product, GpuTilingAttr tiling);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_WGMMAKERNEL_H
