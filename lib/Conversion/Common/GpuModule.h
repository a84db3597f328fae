//===- GpuModule.h - The module that holds the kernels --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_GPUMODULE_H
#define GLU_LIB_CONVERSION_COMMON_GPUMODULE_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::glu {

/// The name of the one `gpu.module`, which `--glu-to-gpu` adds.
inline constexpr StringLiteral kKernelModuleSymbol = "glu.kernels";
/// The global that `--glu-embed-ptx` fills with its code.
inline constexpr StringLiteral kPtxSymbol = "glu.ptx";

/// On a `gpu.launch_func`: its blocks loop over the work, so the runtime starts
/// no more of them than the GPU has multiprocessors.
inline constexpr StringLiteral kPersistentAttr = "glu.persistent";
/// On a `gpu.launch_func`: the kernel itself waits for the one before it.
inline constexpr StringLiteral kDependentAttr = "glu.dependent";

/// Null unless `kernels` has one target, which is NVIDIA's.
inline NVVM::NVVMTargetAttr getTarget(gpu::GPUModuleOp kernels) {
  ArrayAttr targets = kernels.getTargetsAttr();
  return targets && targets.size() == 1
             ? dyn_cast<NVVM::NVVMTargetAttr>(targets[0])
             : nullptr;
}

/// Null if there is none.
inline gpu::GPUModuleOp findKernelModule(ModuleOp host) {
  auto kernels = host.lookupSymbol<gpu::GPUModuleOp>(kKernelModuleSymbol);
  return kernels && getTarget(kernels) ? kernels : nullptr;
}

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_GPUMODULE_H
