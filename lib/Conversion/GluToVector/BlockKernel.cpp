//===- BlockKernel.cpp - The CPU kernel of a block ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BlockKernel.h"

#include "../Common/KernelCalls.h"

using namespace mlir;
using namespace mlir::glu;

static void emitBatch(Phases &phases, const Batch &batch) {
  for (size_t stage : llvm::seq(phases.getStages())) {
    if (phases.needsInputPhase(stage))
      phases.emitTasks(
          batch.getRows(), batch.inputs[stage].getSize(), [&](Task task) {
            phases.emitInput(batch, stage, task.getShare(batch.getRows()));
          });
    Index items = phases.countItems(batch, stage);
    phases.emitTasks(
        items, phases.countWork(batch, stage, items), [&](Task task) {
          phases.emitProjection(batch, stage, task.getShare(items));
        });
  }
}

void glu::emitBlockKernel(VectorBuilder &b, BlockOpInterface op,
                          Phases &phases) {
  Index tokens = phases.getTokens();
  b.when(b.less(0, tokens), [&] {
    emitDispatch<ScheduleAttr>(
        b, tokens, op.getSchedules<ScheduleAttr>(), [&](ScheduleAttr schedule) {
          b.forEachPiece({0, tokens}, phases.getBatchRows(schedule, tokens),
                         [&](Interval range) {
                           emitBatch(phases, phases.getBatch(schedule, range));
                         });
        });
  });
}
