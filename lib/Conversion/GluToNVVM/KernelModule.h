//===- KernelModule.h - The GPU module, and launches of its kernels -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_KERNELMODULE_H
#define GLU_LIB_CONVERSION_GLUTONVVM_KERNELMODULE_H

#include "../Common/Outliner.h"
#include "GpuBuilder.h"

namespace mlir::glu {

struct Launch {
  StringRef name;
  /// Nothing is launched if there are none.
  Index blocks;
  int64_t threads;
  int64_t sharedBytes = 0;
  int64_t cluster = 1;
  /// The kernel loops over its work, and runs with fewer blocks if the GPU has
  /// fewer multiprocessors.
  bool isPersistent = false;
};

/// Adds kernels to the one `gpu.module` of a module. Equal code gets one
/// kernel.
class KernelModule {
public:
  /// Checks that `host` has no kernels but ours for `target`, and takes none of
  /// the names that they need.
  static LogicalResult verifyHost(ModuleOp host, const GpuTarget &target);

  KernelModule(ModuleOp host, const GpuTarget &target);

  ModuleOp getHost() const { return host; }

  /// Moves the ops that `body` emits into a kernel and launches it. Values from
  /// outside become arguments; LLVM pointers among them must be to tensor maps,
  /// which are passed by value.
  void launch(GpuBuilder &b, const Launch &launch, function_ref<void()> body);

  /// Launches a kernel that runs `body` once for each index below `count`.
  void launchForEach(GpuBuilder &b, StringRef name, Index count,
                     function_ref<void(Index)> body);

  /// On Hopper, a kernel starts while the one before it still runs. Each must
  /// call this before it writes memory, or reads what may still be written.
  /// Only then does it let the next one start, so at most two overlap.
  void awaitEarlierKernels(GpuBuilder &b) const;

private:
  ModuleOp host;
  const GpuTarget &target;
  Operation *device;
  Outliner outliner;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_KERNELMODULE_H
