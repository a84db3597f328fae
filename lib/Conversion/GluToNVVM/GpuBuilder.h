//===- GpuBuilder.h - Threads and memory for GPU emitters -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_GPUBUILDER_H
#define GLU_LIB_CONVERSION_GLUTONVVM_GPUBUILDER_H

#include "../Common/KernelBuilder.h"
#include "glu/Schedule/GpuGeometry.h"

namespace mlir::glu {

/// The array that stands for a kernel's dynamic shared memory.
inline constexpr StringLiteral kSharedMemorySymbol = "shared_memory";

class GpuBuilder : public KernelBuilder {
public:
  using KernelBuilder::KernelBuilder;

  /// Grids and blocks have one dimension.
  Index thread();
  Index block();
  Index blocks();
  Index lane() { return thread() % kWarpThreads; }
  /// Through a shuffle, which tells ptxas that all lanes agree.
  Index warp();
  /// The 32-bit `value` that another lane of the warp has.
  Value readLane(Value value, Index lane);
  /// True in one lane, always the same. Unlike after a test of the lane's
  /// number, ptxas then knows that it needs no loop around a TMA instruction.
  Value electLane();

  /// Among the lanes in which `holds` is true: how many come before this one,
  /// and how many there are.
  std::pair<Index, Index> rankLanes(Value holds);

  Value i32(Index index);

  /// LLVM pointers into shared and global memory.
  Value shared(Index bytes);
  Value global(Pointer pointer);

  /// These take an address that is aligned to the size of the value.
  Value load(Value address, Type type);
  void store(Value value, Value address);
  Value load(Pointer from) { return load(global(from), from.getElementType()); }
  void store(Value value, Pointer to) { store(value, global(to)); }
  /// Of any integer in global memory.
  Index loadIndex(Pointer from);
  Index fromI32(Value value);

  /// These two work on the host as well.
  Index getAddress(Pointer pointer);
  Value isAligned(Pointer pointer, int64_t bytes);

  Value toF32(Value value);
  Value toVector(ValueRange elements);

  void syncBlock();
  void syncWarp();
  /// Lets TMA and `wgmma` see the writes to shared memory that this thread has
  /// made or waited for.
  void fenceForTma();

  /// A loop that neither LLVM nor ptxas unrolls.
  Values rolledLoop(Interval range, Index step, ValueRange initial,
                    function_ref<Values(Index, ValueRange)> body);
  void rolledLoop(Interval range, Index step, function_ref<void(Index)> body);

  /// Shares the indices below `count` among all threads of a grid whose blocks
  /// have `threads`.
  void forEachInGrid(Index count, int64_t threads,
                     function_ref<void(Index)> body);

  /// Between values and the structs that NVVM ops take and return.
  Value pack(ValueRange values);
  Values unpack(Value aggregate);
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_GPUBUILDER_H
