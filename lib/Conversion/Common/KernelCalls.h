//===- KernelCalls.h - From glu ops to calls of kernels -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_KERNELCALLS_H
#define GLU_LIB_CONVERSION_COMMON_KERNELCALLS_H

#include "KernelBuilder.h"
#include "Outliner.h"
#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// An op that has been moved into a function of its own.
struct OutlinedOp {
  Operation *op;
  ValueRange scratch;
};

/// What differs between back ends.
struct OutliningHooks {
  /// Reports why an op on memrefs cannot be emitted.
  function_ref<LogicalResult(Operation *)> verify;
  function_ref<SmallVector<Value>(BlockOpInterface)> allocateScratch;
};

/// Replaces each block and `glu.pack` in `module` with a call. Checks of sizes
/// and allocations stay with the caller. Returns the ops that are left to emit:
/// equal ones share a function.
FailureOr<SmallVector<OutlinedOp>>
outlineGluOps(ModuleOp module, Outliner &outliner, const OutliningHooks &hooks);

/// Emits `emit(schedule)` for each of `schedules`, under the branches that
/// choose one by the number of tokens.
template <typename AttrT, typename Emit>
void emitDispatch(KernelBuilder &b, Index tokens, ArrayRef<AttrT> schedules,
                  Emit emit) {
  AttrT schedule = schedules.front();
  if (!schedule.getUpTo())
    return emit(schedule);
  b.when(
      b.lessOrEqual(tokens, *schedule.getUpTo()), [&] { emit(schedule); },
      [&] { emitDispatch(b, tokens, schedules.drop_front(), emit); });
}

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_KERNELCALLS_H
