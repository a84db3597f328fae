//===- ExpertKernel.h - The CPU kernel of a mixture of experts ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_EXPERTKERNEL_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_EXPERTKERNEL_H

#include "Phases.h"

namespace mlir::glu {

/// Emits the kernel of `glu.moe` from the phases of a dense block.
///
/// ```
/// sort the choices by expert, and cut each expert's into batches
/// for each wave: as many batches as fit the scratch memory
///   for each phase, in parallel: for each batch
///     the task's share of it, with the schedule for its expert
/// round the totals to the result
/// ```
/// Every task has an equal share of every batch, so no routing can unbalance
/// them.
class ExpertKernel {
public:
  ExpertKernel(VectorBuilder &b, MoeOp op, Phases &phases);

  /// The memory that it needs beyond that of the phases.
  SmallVector<Value> allocateScratch();

  void emit(ValueRange scratch);

private:
  /// What a task does for one batch, which is at a position in its wave.
  using BatchBody = function_ref<void(const Batch &, Index)>;

  Index loadExpert(Index choice);
  void checkChoice(Index choice);
  void sortChoices();
  Index cutIntoBatches();
  Index findWaveEnd(Index first, Index batches);
  void forEachBatch(Interval wave, BatchBody body);
  void emitWave(Interval wave);
  void emitLastProjection(Interval wave, Index work);
  void forEachToken(function_ref<void(Index)> body);
  void storeResult(Index token);

  VectorBuilder &b;
  MoeOp op;
  Phases &phases;
  SmallVector<ScheduleAttr> schedules;
  Routing routing;
  Index experts, choices, outputs;
  int64_t lanes;

  /// Tables of indices. `order` has the choices by expert. The others have
  /// where each expert starts in it, where each batch does, and its expert.
  Pointer order, expertStarts, batchStarts, batchExperts;
  Matrix totals;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_EXPERTKERNEL_H
