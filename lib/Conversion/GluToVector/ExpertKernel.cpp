//===- ExpertKernel.cpp - The CPU kernel of a mixture of experts ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ExpertKernel.h"

#include "../Common/KernelCalls.h"
#include "../Common/Number.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;
using Values = KernelBuilder::Values;

ExpertKernel::ExpertKernel(VectorBuilder &b, MoeOp op, Phases &phases)
    : b(b), op(op), phases(phases),
      schedules(BlockOpInterface(op).getSchedules<ScheduleAttr>()),
      routing(*op.getRouting()),
      experts(b.index(getDimSize(b, op.getLoc(), op.getGate(), 0))),
      choices(b.index(routing.getChoices(b, op.getLoc()))),
      outputs(phases.getWidth(phases.getStages())),
      lanes(phases.getDot(0).lanes) {}

SmallVector<Value> ExpertKernel::allocateScratch() {
  // In a loop over tiles, only sizes that are dimensions have a known bound.
  auto getShape = [&](Value shaped) {
    return llvm::map_to_vector(
        memref::getMixedSizes(b, op.getLoc(), shaped),
        [&](OpFoldResult size) { return b.index(size); });
  };
  SmallVector<Index> tables = getShape(op.getExperts());
  // Three tables have an entry for each choice, and `batchStarts` one more.
  tables.push_back(4);
  return {b.allocate(experts + 3, b.getI64Type()),
          b.allocate(tables, b.getI64Type()),
          b.allocate(getShape(op.getInit()), b.getF32Type())};
}

void ExpertKernel::emit(ValueRange scratch) {
  expertStarts = b.flatten(scratch[0]).origin;
  order = b.flatten(scratch[1]).origin;
  batchExperts = order + phases.getRows();
  batchStarts = batchExperts + phases.getRows();
  totals = Matrix::ofTokens(b, {scratch[2], Extent::PerElement});

  sortChoices();
  Index batches = cutIntoBatches();
  forEachToken([&](Index token) {
    Value zero = b.zero(VectorType::get(lanes, b.getF32Type()));
    forEachVector(b, {0, outputs}, outputs, lanes,
                  [&](Index unit, std::optional<Index> count) {
                    b.store(zero, Run{totals.at(token, unit), 1, count});
                  });
  });
  b.advance({0, batches}, [&](Index first) {
    Interval wave{first, findWaveEnd(first, batches)};
    emitWave(wave);
    return wave.end;
  });
  forEachToken([&](Index token) { storeResult(token); });
}

//===----------------------------------------------------------------------===//
// Grouping
//===----------------------------------------------------------------------===//

Index ExpertKernel::loadExpert(Index choice) {
  return b.loadIndex(Matrix::ofTokens(b, routing.experts).at(choice, 0));
}

void ExpertKernel::checkChoice(Index choice) {
  Number weight(
      b, b.loadScalar(Matrix::ofTokens(b, routing.weights).at(choice, 0)));
  Index expert = loadExpert(choice);
  Index limit = b.select(weight == 0, experts + 1, experts);
  // Equal ops share this code, so the message names no place.
  cf::AssertOp::create(
      b, b.both(b.lessOrEqual(0, expert), b.less(expert, limit)),
      (MoeOp::getOperationName() + ": " + kBadExpertMessage).str());
}

/// A stable counting sort. The choices of no expert come last.
void ExpertKernel::sortChoices() {
  auto increment = [&](Pointer counter) {
    Index before = b.loadIndex(counter);
    b.storeIndex(before + 1, counter);
    return before;
  };
  // Each expert's count lies two places on, its cursor one, and so in the end
  // its start in its own.
  Interval all{0, phases.getRows()};
  b.loop({0, experts + 3}, 1,
         [&](Index place) { b.storeIndex(0, expertStarts + place); });
  b.loop(all, 1, [&](Index choice) {
    checkChoice(choice);
    increment(expertStarts + (loadExpert(choice) + 2));
  });
  b.loop({1, experts + 2}, 1, [&](Index place) {
    Pointer count = expertStarts + place;
    b.storeIndex(b.loadIndex(count) + b.loadIndex(expertStarts + (place - 1)),
                 count);
  });
  b.loop(all, 1, [&](Index choice) {
    b.storeIndex(choice,
                 order + increment(expertStarts + (loadExpert(choice) + 1)));
  });
}

static Interval loadInterval(VectorBuilder &b, Pointer starts,
                             Interval positions) {
  return {b.loadIndex(starts + positions.begin),
          b.loadIndex(starts + positions.end)};
}

/// Returns their number.
Index ExpertKernel::cutIntoBatches() {
  auto append = [&](Index expert, ValueRange before) {
    Interval own = loadInterval(b, expertStarts, {expert, expert + 1});
    Index rows = max(own.size(), 1),
          step = phases.getBatchRows(schedules.back(), rows);
    for (ScheduleAttr schedule : llvm::reverse(ArrayRef(schedules).drop_back()))
      step = b.select(b.lessOrEqual(rows, *schedule.getUpTo()),
                      phases.getBatchRows(schedule, rows), step);
    return b.loop(own, step, before, [&](Index first, ValueRange count) {
      Index batch = b.index(count[0]);
      b.storeIndex(first, batchStarts + batch);
      b.storeIndex(expert, batchExperts + batch);
      return Values{b.value(batch + 1)};
    });
  };
  Index batches = b.index(b.loop({0, experts}, 1, b.value(0), append)[0]);
  b.when(b.less(0, batches), [&] {
    b.storeIndex(b.loadIndex(expertStarts + experts), batchStarts + batches);
  });
  return batches;
}

Index ExpertKernel::findWaveEnd(Index first, Index batches) {
  int64_t capacity = phases.getCapacity();
  Values end =
      b.loop({first + 1, min(batches, first + capacity) + 1}, 1, b.value(first),
             [&](Index candidate, ValueRange best) {
               Index rows =
                   loadInterval(b, batchStarts, {first, candidate}).size();
               return Values{b.value(b.select(b.lessOrEqual(rows, capacity),
                                              candidate, b.index(best[0])))};
             });
  return b.index(end[0]);
}

//===----------------------------------------------------------------------===//
// Waves
//===----------------------------------------------------------------------===//

void ExpertKernel::forEachBatch(Interval wave, BatchBody body) {
  Index firstRow = b.loadIndex(batchStarts + wave.begin);
  b.loop(wave, 1, [&](Index position) {
    Interval rows = loadInterval(b, batchStarts, {position, position + 1});
    Index expert = b.loadIndex(batchExperts + position);
    Index chosen = loadInterval(b, expertStarts, {expert, expert + 1}).size();
    emitDispatch<ScheduleAttr>(
        b, chosen, schedules, [&](ScheduleAttr schedule) {
          Batch batch = phases.getBatch(schedule, rows, rows.begin - firstRow);
          batch.routed = {expert, order, choices, totals};
          body(batch, position);
        });
  });
}

void ExpertKernel::emitWave(Interval wave) {
  // Turning the shares from batch to batch spreads those too small for all
  // tasks.
  auto turn = [](Task task, Index position) {
    return Task{(task.position + position) % task.count, task.count};
  };
  Index rows = loadInterval(b, batchStarts, wave).size();
  for (size_t stage : llvm::seq(phases.getStages())) {
    Index features = phases.getWidth(stage), units = phases.getWidth(stage + 1);
    if (phases.needsInputPhase(stage))
      phases.emitTasks(rows, rows * features, [&](Task task) {
        forEachBatch(wave, [&](const Batch &batch, Index position) {
          phases.emitInput(batch, stage,
                           turn(task, position).getShare(batch.getRows()));
        });
      });
    Index work = rows * features * units;
    if (stage + 1 == phases.getStages())
      return emitLastProjection(wave, work);
    phases.emitTasks(rows * units, work, [&](Task task) {
      forEachBatch(wave, [&](const Batch &batch, Index position) {
        phases.emitProjection(
            batch, stage,
            turn(task, position).getShare(phases.countItems(batch, stage)));
      });
    });
  }
}

/// A task has the same units for every expert, so it alone adds to their
/// totals, in a fixed order.
void ExpertKernel::emitLastProjection(Interval wave, Index work) {
  size_t stage = phases.getStages() - 1;
  int64_t quantum = 1;
  for (ScheduleAttr schedule : schedules)
    quantum = std::lcm(
        quantum, Geometry{schedule.getTilings()[stage], phases.getDot(stage)}
                     .getUnitQuantum());
  Index quanta = ceilDiv(outputs, quantum);
  phases.emitTasks(quanta, work, [&](Task task) {
    Interval own = task.getShare(quanta);
    Interval units{own.begin * quantum, min(own.end * quantum, outputs)};
    forEachBatch(wave, [&](const Batch &batch, Index) {
      phases.emitProjection(batch, stage, phases.getItems(batch, stage, units));
    });
  });
}

void ExpertKernel::forEachToken(function_ref<void(Index)> body) {
  Index tokens = phases.getTokens();
  phases.emitTasks(tokens, tokens * outputs,
                   [&](Task task) { b.loop(task.getShare(tokens), 1, body); });
}

void ExpertKernel::storeResult(Index token) {
  Matrix result = Matrix::ofTokens(b, {op.getInit(), Extent::PerElement});
  forEachVector(b, {0, outputs}, outputs, lanes,
                [&](Index unit, std::optional<Index> count) {
                  Number total(
                      b, b.load(Run{totals.at(token, unit), 1, count}, lanes));
                  if (!result.getElementType().isF32())
                    total = total.to<arith::TruncFOp>(result.getElementType());
                  b.store(total, Run{result.at(token, unit),
                                     *result.columns.getStride(), count});
                });
}
