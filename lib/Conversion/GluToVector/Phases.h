//===- Phases.h - The steps of a CPU kernel -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_PHASES_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_PHASES_H

#include "../Common/Matrix.h"
#include "../Common/Outliner.h"
#include "Rows.h"

namespace mlir::glu {

/// What makes the rows of a batch the choices of one expert. A choice is a
/// position in the operands of the routing.
struct ExpertRows {
  Index expert;
  /// The choices, sorted by expert, and how many a token has.
  Pointer order;
  Index choices;
  /// The f32 sums of the experts' weighted results.
  Matrix totals;
};

/// The rows from `first` on, on their way through the projections.
struct Batch {
  Index first;
  RowBounds bounds;
  SmallVector<TokenBlock, 2> inputs;
  /// Without this, rows are tokens.
  std::optional<ExpertRows> routed;

  Index getRows() const { return inputs.front().tokens; }
};

/// One of the tasks of a parallel loop.
struct Task {
  Index position, count;

  Interval getShare(Index items) const {
    return Interval{0, items}.split(position, count);
  }
};

/// Emits the parts of a block op's kernel. A barrier must follow each phase:
///
/// ```
/// copy the input to scratch memory; round it for an integer dot step
/// for each projection
///   round its input likewise, unless it is the first
///   for each group of units
///     multiply by each matrix, into sums on the stack
///     apply the region; write the next projection's input, or the result
/// ```
/// No sum is split among tasks, so their number does not change the result.
class Phases {
public:
  Phases(VectorBuilder &b, BlockOpInterface op, const CpuTarget &target);

  /// Checks that the regions can be applied to vectors and that panels are
  /// dense.
  static LogicalResult verify(BlockOpInterface op);

  /// Allocates the input of each projection, for `getCapacity` rows.
  SmallVector<Value> allocateScratch();

  /// Must come before any phase is emitted. Returns the buffers of `scratch`
  /// that follow its own.
  ValueRange begin(ValueRange scratch, Index threads, Outliner &outliner);

  size_t getStages() const { return projections.size(); }
  DotStep getDot(size_t stage) const { return dots[stage]; }
  /// The features of a projection; past the last, its units.
  Index getWidth(size_t stage) const { return widths[stage]; }
  Index getTokens() const { return tokens; }
  /// The tokens or, in a mixture, their choices.
  Index getRows() const { return rows; }
  int64_t getCapacity() const;

  /// Cuts `all` into runs of rows that `schedule` takes at once.
  Index getBatchRows(ScheduleAttr schedule, Index all) const;
  /// The batch of the rows `range`, which lie in scratch memory from `slot` on.
  Batch getBatch(ScheduleAttr schedule, Interval range, Index slot = 0) const;

  /// Runs as many tasks as repay waking a thread, for `items` that read `work`
  /// elements in all.
  void emitTasks(Index items, Index work, function_ref<void(Task)> body);

  bool needsInputPhase(size_t stage) const {
    return stage == 0 || dots[stage].isInteger();
  }
  void emitInput(const Batch &batch, size_t stage, Interval ownRows);

  /// An item is one tile of rows on one quantum of units, and rows count
  /// fastest. So tasks share out the weights, and share out the rows only where
  /// that keeps them level.
  Index countItems(const Batch &batch, size_t stage) const;
  /// The items of the units `range`, which starts at a whole quantum.
  Interval getItems(const Batch &batch, size_t stage, Interval range) const;
  /// The weights that `items` multiply by.
  Index countWork(const Batch &batch, size_t stage, Index items) const;
  void emitProjection(const Batch &batch, size_t stage, Interval items);

private:
  /// The scratch memory for the input of one projection.
  struct Input {
    /// The elements of a row.
    Index floatPitch, recordPitch;
    Pointer floats, records;
  };

  int64_t getMinRows(ScheduleAttr schedule) const;
  int64_t getMaxRows(ScheduleAttr schedule) const;
  Index locateRow(const Batch &batch, const Extra &operand, Index row);
  void emitCopy(const Batch &batch, Index row);
  void emitFinish(const Batch &batch, size_t stage, Interval ownRows,
                  Interval units, ArrayRef<Pointer> sums);

  VectorBuilder &b;
  BlockOpInterface op;
  SmallVector<ScheduleAttr> schedules;
  SmallVector<Projection, 2> projections;
  SmallVector<DotStep, 2> dots;
  Index tokens, rows;
  SmallVector<Index, 3> widths;
  SmallVector<Input, 2> inputs;
  Index threads;
  Outliner *outliner = nullptr;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_PHASES_H
