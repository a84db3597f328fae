//===- BlockKernel.h - The CPU kernel of a block --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H

#include "../Common/Outliner.h"
#include "Rows.h"

namespace mlir::glu {

/// Emits the kernel of a block op on memrefs, as its schedules say.
///
/// ```
/// for each block of tokens
///   in parallel: copy the tokens to scratch memory
///   for each projection
///     in parallel: round its input, if its dot step is on integers
///     in parallel, for each group of units
///       multiply by each matrix, into sums on the stack
///       apply the region; write the next projection's input, or the result
/// ```
/// No sum is split among threads, so their number does not change the result.
class BlockKernel {
public:
  BlockKernel(VectorBuilder &b, BlockOpInterface op, const CpuTarget &target);

  /// Checks that the regions can be applied to vectors and that panels are
  /// dense.
  static LogicalResult verify(BlockOpInterface op);

  /// Allocates the input of each projection, for one block of tokens.
  SmallVector<Value> allocateScratch();

  void emit(ValueRange scratch, Index threads, Outliner &outliner);

private:
  /// The tokens from `first` on, on their way through the projections.
  struct Batch {
    Index first;
    /// The most tokens that it can have.
    int64_t maxTokens;
    SmallVector<TokenBlock, 2> inputs;
  };

  /// What `emit` was given.
  struct Environment {
    SmallVector<Pointer, 2> scratch;
    Index threads;
    Outliner *outliner = nullptr;
  };

  int64_t getMaxTokens(ScheduleAttr schedule);

  void emitSchedule(ScheduleAttr schedule);
  void emitTasks(Index count, Index work, StringRef name,
                 function_ref<void(Interval)> body);
  void emitCopyIn(const Batch &batch);
  void emitRounding(const Batch &batch, size_t stage);
  void emitProjection(const Batch &batch, size_t stage);
  void emitFinish(const Batch &batch, size_t stage, Interval tokens,
                  Interval units, ArrayRef<Pointer> sums);

  VectorBuilder &b;
  BlockOpInterface op;
  SmallVector<Projection, 2> projections;
  SmallVector<DotStep, 2> dots;
  Index tokens;
  /// The features of each projection, then the units of the last.
  SmallVector<Index, 3> widths;
  Environment environment;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_BLOCKKERNEL_H
