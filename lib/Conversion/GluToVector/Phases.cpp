//===- Phases.cpp - The steps of a CPU kernel -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Phases.h"

#include "Int8Dot.h"
#include "Multiply.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

#include <variant>

using namespace mlir;
using namespace mlir::glu;

/// A task should read at least this many elements to repay waking a thread.
constexpr int64_t kMinTaskElements = 1 << 15;

Phases::Phases(VectorBuilder &b, BlockOpInterface op, const CpuTarget &target)
    : b(b), op(op), schedules(op.getSchedules<ScheduleAttr>()),
      projections(op.getProjections()), dots(selectDotSteps(op, target)),
      tokens(countTokens(b, op.getInput())), rows(tokens) {
  if (std::optional<Routing> routing = op.getRouting())
    rows = tokens * b.index(routing->getChoices(b, op.getLoc()));
  widths.push_back(b.index(getDimSize(b, op.getLoc(), op.getInput(),
                                      op.getInputType().getRank() - 1)));
  for (const Projection &projection : projections)
    widths.push_back(
        b.index(projection.weights.front().getUnits(b, op.getLoc())));

  for (auto [stage, dot] : llvm::enumerate(dots)) {
    Input &input = inputs.emplace_back();
    for (ScheduleAttr schedule : schedules)
      input.floatPitch =
          max(input.floatPitch,
              roundUp(widths[stage], schedule.getTilings()[stage].getDepth()));
    if (dot.isInteger())
      input.recordPitch =
          input.floatPitch / dot.block * TokenBlock::getRecordWords(dot);
  }
}

LogicalResult Phases::verify(BlockOpInterface op) {
  for (const Projection &projection : op.getProjections()) {
    for (Operation &nested : projection.region->front().without_terminator())
      if (!nested.hasTrait<OpTrait::Vectorizable>() &&
          !isa<arith::ConstantOp>(nested))
        return nested.emitOpError("has no vector form, which a kernel needs");
    for (const Weight &weight : projection.weights)
      if (weight.layout.isPanels() && !hasDensePanels(weight))
        return op.emitOpError()
               << "needs the panels of " << weight.name << " to be contiguous";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Batches
//===----------------------------------------------------------------------===//

int64_t Phases::getMinRows(ScheduleAttr schedule) const {
  const ScheduleAttr *own = llvm::find(schedules, schedule);
  std::optional<int64_t> upTo = schedule.getUpTo();
  bool isOneBatch = upTo && *upTo <= schedule.getBlock();
  return isOneBatch && own != schedules.begin() ? *own[-1].getUpTo() + 1 : 1;
}

int64_t Phases::getMaxRows(ScheduleAttr schedule) const {
  int64_t block = schedule.getBlock();
  return std::max<int64_t>(1,
                           std::min({block, schedule.getUpTo().value_or(block),
                                     rows.getConstant().value_or(block)}));
}

int64_t Phases::getCapacity() const {
  int64_t capacity = 0;
  for (ScheduleAttr schedule : schedules)
    capacity = std::max(capacity, getMaxRows(schedule));
  return capacity;
}

SmallVector<Value> Phases::allocateScratch() {
  SmallVector<Value> scratch;
  Index capacity = min(rows, getCapacity());
  for (auto [input, dot] : llvm::zip_equal(inputs, dots)) {
    scratch.push_back(
        b.allocate({capacity, input.floatPitch},
                   dot.isInteger() ? b.getF32Type() : dot.operandType));
    if (dot.isInteger())
      scratch.push_back(
          b.allocate({capacity, input.recordPitch}, b.getI32Type()));
  }
  return scratch;
}

ValueRange Phases::begin(ValueRange scratch, Index threadCount,
                         Outliner &functions) {
  threads = threadCount;
  outliner = &functions;
  size_t used = 0;
  for (auto [input, dot] : llvm::zip_equal(inputs, dots)) {
    input.floats = b.flatten(scratch[used++]).origin;
    if (dot.isInteger())
      input.records = b.flatten(scratch[used++]).origin;
  }
  return scratch.drop_front(used);
}

Index Phases::getBatchRows(ScheduleAttr schedule, Index all) const {
  // Each batch streams all weights, so a short last one would wait for memory.
  int64_t maxRows = getMaxRows(schedule);
  Index equalShare = ceilDiv(all, ceilDiv(all, maxRows));
  return min(roundUp(equalShare, schedule.getTilings().front().getTokens()),
             maxRows);
}

Batch Phases::getBatch(ScheduleAttr schedule, Interval range,
                       Index slot) const {
  Batch batch{range.begin,
              {getMinRows(schedule), getMaxRows(schedule)},
              {},
              std::nullopt};
  for (auto [stage, input] : llvm::enumerate(inputs))
    batch.inputs.push_back({input.floats + slot * input.floatPitch,
                            range.size(),
                            widths[stage],
                            {schedule.getTilings()[stage], dots[stage]},
                            input.records + slot * input.recordPitch});
  return batch;
}

/// The row of `operand`, as a matrix, that belongs to a row of the batch.
Index Phases::locateRow(const Batch &batch, const Extra &operand, Index row) {
  if (!batch.routed)
    return batch.first + row;
  if (operand.variesByExpert())
    return batch.routed->expert;
  Index choice = b.loadIndex(batch.routed->order + (batch.first + row));
  return operand.variesByChoice() ? choice : choice / batch.routed->choices;
}

void Phases::emitTasks(Index items, Index work, function_ref<void(Task)> body) {
  Index tasks = max(min(min(threads, items), work / kMinTaskElements), 1);
  b.parallel(tasks, [&](Index task) { body({task, tasks}); });
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

void Phases::emitCopy(const Batch &batch, Index row) {
  for (const TokenBlock &block : batch.inputs)
    block.clearPadding(b, row);
  const TokenBlock &input = batch.inputs.front();
  int64_t lanes = dots.front().lanes;
  Extra operand{op.getInput(), Extent::PerElement};
  Matrix source = Matrix::ofTokens(b, operand);
  Index stride = *source.columns.getStride();
  Pointer first = source.at(locateRow(batch, operand, row), 0);
  forEachVector(b, {0, input.features}, input.features, lanes,
                [&](Index feature, std::optional<Index> count) {
                  Value x = b.load(Run{first + feature * stride, stride, count},
                                   lanes);
                  b.store(b.widen(x, input.origin.getElementType()),
                          input.at(row, feature));
                });
}

void Phases::emitInput(const Batch &batch, size_t stage, Interval ownRows) {
  outliner->emitOutlined(b, "input", [&] {
    b.loop(ownRows, 1, [&](Index row) {
      if (stage == 0)
        emitCopy(batch, row);
      if (dots[stage].isInteger())
        roundToken(b, batch.inputs[stage], row, projections[stage].weights);
    });
  });
}

//===----------------------------------------------------------------------===//
// Projections
//===----------------------------------------------------------------------===//

static Index countTiles(const TokenBlock &input) {
  return ceilDiv(input.tokens, input.geometry.tiling.getTokens());
}

Interval Phases::getItems(const Batch &batch, size_t stage,
                          Interval range) const {
  const TokenBlock &input = batch.inputs[stage];
  int64_t quantum = input.geometry.getUnitQuantum();
  Index tiles = countTiles(input);
  return {ceilDiv(range.begin, quantum) * tiles,
          ceilDiv(range.end, quantum) * tiles};
}

Index Phases::countItems(const Batch &batch, size_t stage) const {
  return getItems(batch, stage, {0, widths[stage + 1]}).end;
}

Index Phases::countWork(const Batch &batch, size_t stage, Index items) const {
  return items * batch.inputs[stage].geometry.getUnitQuantum() * widths[stage] *
         projections[stage].weights.size();
}

void Phases::emitProjection(const Batch &batch, size_t stage, Interval items) {
  const TokenBlock &input = batch.inputs[stage];
  TilingAttr tiling = input.geometry.tiling;
  int64_t quantum = input.geometry.getUnitQuantum();
  outliner->emitOutlined(b, "project", [&] {
    SmallVector<Weight, 2> weights = projections[stage].weights;
    SmallVector<Pointer> sums;
    for (Weight &weight : weights) {
      sums.push_back(b.allocateOnStack(batch.bounds.max * tiling.getWidth(),
                                       b.getF32Type()));
      if (batch.routed)
        weight =
            weight.selectExpert(b, b.getLoc(), b.value(batch.routed->expert));
    }

    Index tiles = countTiles(input);
    b.advance(items, [&](Index item) {
      Index firstTile = item % tiles, left = items.end - item;
      Index tileCount = min(tiles - firstTile, left);
      Index quanta =
          b.select(b.equal(tileCount, tiles),
                   min(left / tiles, tiling.getWidth() / quantum), 1);
      Index firstRow = firstTile * tiling.getTokens();
      Index firstUnit = item / tiles * quantum;
      Interval ownRows{firstRow, min(firstRow + tileCount * tiling.getTokens(),
                                     input.tokens)};
      Interval group{firstUnit,
                     min(firstUnit + quanta * quantum, widths[stage + 1])};

      for (size_t i : llvm::seq(weights.size()))
        outliner->emitOutlined(b, "multiply", [&] {
          emitMultiply(b, input, batch.bounds, weights[i],
                       {ownRows, group, sums[i], i});
        });
      emitFinish(batch, stage, ownRows, group, sums);
      return item + quanta * tileCount;
    });
  });
}

/// Applies the scalar region of `projection` to each lane of `arguments`.
static Value applyRegion(VectorBuilder &b, const Projection &projection,
                         ValueRange arguments, int64_t lanes) {
  IRMapping vectors;
  vectors.map(projection.region->getArguments(), arguments);
  for (Operation &scalar : projection.region->front().without_terminator()) {
    Operation *copy = b.clone(scalar, vectors);
    if (isa<arith::ConstantOp>(scalar))
      vectors.map(scalar.getResult(0), b.splat(copy->getResult(0), lanes));
    else
      for (Value result : copy->getResults())
        result.setType(VectorType::get(lanes, result.getType()));
  }
  return vectors.lookup(projection.getYielded());
}

void Phases::emitFinish(const Batch &batch, size_t stage, Interval ownRows,
                        Interval units, ArrayRef<Pointer> sums) {
  const Projection &projection = projections[stage];
  int64_t lanes = dots[stage].lanes;
  int64_t width = batch.inputs[stage].geometry.tiling.getWidth();
  bool isLast = stage + 1 == projections.size();
  Extra result{op.getInit(), Extent::PerElement};

  b.loop(ownRows, 1, [&](Index row) {
    // Stores could change what is loaded for a row, so LLVM would not hoist it.
    auto locate = [&](const Extra &operand) {
      Matrix matrix = Matrix::ofTokens(b, operand);
      return Run{matrix.at(locateRow(batch, operand, row), 0),
                 *matrix.columns.getStride(), std::nullopt};
    };
    auto loadUniform = [&](const Extra &operand) {
      return b.splat(isa<MemRefType>(operand.value.getType())
                         ? b.loadScalar(locate(operand).first)
                         : operand.value,
                     lanes);
    };
    SmallVector<std::variant<Run, Value>> extras;
    for (const Extra &extra : projection.extras) {
      if (extra.variesByUnit())
        extras.push_back(locate(extra));
      else
        extras.push_back(loadUniform(extra));
    }
    Run output;
    Value share;
    if (isLast && batch.routed) {
      output = {batch.routed->totals.at(locateRow(batch, result, row), 0), 1,
                std::nullopt};
      share = b.widen(loadUniform(op.getRouting()->weights), b.getF32Type());
    } else if (isLast) {
      output = locate(result);
    }

    forEachVector(
        b, units, widths[stage + 1], lanes,
        [&](Index unit, std::optional<Index> count) {
          auto advance = [&](const Run &run) {
            return Run{run.first + unit * run.stride, run.stride, count};
          };
          SmallVector<Value> arguments;
          for (Pointer sum : sums)
            arguments.push_back(
                b.load(sum + row * width + (unit - units.begin), lanes));
          for (const auto &extra : extras) {
            const Run *run = std::get_if<Run>(&extra);
            arguments.push_back(run ? b.load(advance(*run), lanes)
                                    : std::get<Value>(extra));
          }

          Number value(b, applyRegion(b, projection, arguments, lanes));
          if (!isLast) {
            const TokenBlock &next = batch.inputs[stage + 1];
            b.store(b.widen(value, next.origin.getElementType()),
                    Run{next.at(row, unit), 1, count});
          } else if (share) {
            Run total = advance(output);
            b.store(
                fma(value, Number(b, share), Number(b, b.load(total, lanes))),
                total);
          } else {
            b.store(value, advance(output));
          }
        });
  });
}
