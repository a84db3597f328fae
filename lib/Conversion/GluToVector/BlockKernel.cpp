//===- BlockKernel.cpp - The CPU kernel of a block ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BlockKernel.h"

#include "../Common/KernelCalls.h"
#include "../Common/Matrix.h"
#include "Int8Dot.h"
#include "Multiply.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;

/// A task should read at least this many elements to repay waking a thread.
constexpr int64_t kMinTaskElements = 1 << 15;

BlockKernel::BlockKernel(VectorBuilder &b, BlockOpInterface op,
                         const CpuTarget &target)
    : b(b), op(op), projections(op.getProjections()),
      dots(selectDotSteps(op, target)), tokens(countTokens(b, op.getInput())) {
  widths.push_back(b.index(getDimSize(b, op.getLoc(), op.getInput(),
                                      op.getInputType().getRank() - 1)));
  for (const Projection &projection : projections)
    widths.push_back(
        b.index(projection.weights.front().getUnits(b, op.getLoc())));
}

LogicalResult BlockKernel::verify(BlockOpInterface op) {
  auto hasDensePanels = [](Value panels) {
    return cast<MemRefType>(panels.getType()).areTrailingDimsContiguous(3);
  };
  for (const Projection &projection : op.getProjections()) {
    for (Operation &nested : projection.region->front().without_terminator())
      if (!nested.hasTrait<OpTrait::Vectorizable>() &&
          !isa<arith::ConstantOp>(nested))
        return nested.emitOpError("has no vector form, which a kernel needs");
    for (const Weight &weight : projection.weights)
      if (weight.layout.isPanels() &&
          !(hasDensePanels(weight.value) &&
            llvm::all_of(weight.factors, hasDensePanels)))
        return op.emitOpError()
               << "needs each panel of " << weight.name << " to be contiguous";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Blocks of tokens
//===----------------------------------------------------------------------===//

int64_t BlockKernel::getMaxTokens(ScheduleAttr schedule) {
  int64_t block = schedule.getBlock();
  return std::max<int64_t>(1,
                           std::min({block, schedule.getUpTo().value_or(block),
                                     tokens.getConstant().value_or(block)}));
}

SmallVector<Value> BlockKernel::allocateScratch() {
  SmallVector<Value> scratch;
  for (auto [stage, dot] : llvm::enumerate(dots)) {
    Index rows = 0, columns = 0;
    for (ScheduleAttr schedule : op.getSchedules<ScheduleAttr>()) {
      rows = max(rows, getMaxTokens(schedule));
      columns = max(columns, roundUp(widths[stage],
                                     schedule.getTilings()[stage].getDepth()));
    }
    auto allocate = [&](Index length, Type element) {
      SmallVector<Value> sizes{b.value(min(tokens, rows)), b.value(length)};
      auto type = MemRefType::get({ShapedType::kDynamic, ShapedType::kDynamic},
                                  element);
      scratch.push_back(memref::AllocOp::create(
          b, type, sizes, b.getI64IntegerAttr(kCacheLineBytes)));
    };
    allocate(columns, dot.isInteger() ? b.getF32Type() : dot.operandType);
    if (dot.isInteger())
      allocate(columns / dot.block * TokenBlock::getRecordWords(dot),
               b.getI32Type());
  }
  return scratch;
}

void BlockKernel::emit(ValueRange scratch, Index threads, Outliner &outliner) {
  environment = {{}, threads, &outliner};
  for (Value buffer : scratch)
    environment.scratch.push_back(b.flatten(buffer).origin);
  b.when(b.less(0, tokens), [&] {
    emitDispatch<ScheduleAttr>(
        b, tokens, op.getSchedules<ScheduleAttr>(),
        [&](ScheduleAttr schedule) { emitSchedule(schedule); });
  });
}

void BlockKernel::emitSchedule(ScheduleAttr schedule) {
  // Each block streams all weights, so a short last one would wait for memory.
  int64_t maxTokens = getMaxTokens(schedule);
  Index equalShare = ceilDiv(tokens, ceilDiv(tokens, maxTokens));
  Index blockTokens =
      min(roundUp(equalShare, schedule.getTilings().front().getTokens()),
          maxTokens);

  b.forEachPiece({0, tokens}, blockTokens, [&](Interval block) {
    Batch batch{block.begin, maxTokens, {}};
    const Pointer *memory = environment.scratch.begin();
    for (auto [stage, dot] : llvm::enumerate(dots)) {
      batch.inputs.push_back({*memory++,
                              block.size(),
                              widths[stage],
                              {schedule.getTilings()[stage], dot},
                              {}});
      if (dot.isInteger())
        batch.inputs.back().records = *memory++;
    }
    emitCopyIn(batch);
    for (size_t stage : llvm::seq(projections.size())) {
      if (dots[stage].isInteger())
        emitRounding(batch, stage);
      emitProjection(batch, stage);
    }
  });
}

//===----------------------------------------------------------------------===//
// Phases
//===----------------------------------------------------------------------===//

/// Divides `count` items, which read `work` elements in all, among the threads.
void BlockKernel::emitTasks(Index count, Index work, StringRef name,
                            function_ref<void(Interval)> body) {
  Index tasks =
      max(min(min(environment.threads, count), work / kMinTaskElements), 1);
  b.parallel(tasks, [&](Index task) {
    Interval items = Interval{0, count}.split(task, tasks);
    environment.outliner->emitOutlined(b, name, [&] { body(items); });
  });
}

void BlockKernel::emitCopyIn(const Batch &batch) {
  const TokenBlock &input = batch.inputs.front();
  int64_t lanes = dots.front().lanes;
  emitTasks(input.tokens, input.getSize(), "copy_in", [&](Interval tokens) {
    Matrix source = Matrix::ofTokens(b, {op.getInput(), Extent::PerElement});
    Index stride = *source.columns.getStride();
    b.loop(tokens, 1, [&](Index token) {
      for (const TokenBlock &block : batch.inputs)
        block.clearPadding(b, token);
      Pointer row = source.at(batch.first + token, 0);
      forEachVector(b, {0, input.features}, input.features, lanes,
                    [&](Index feature, std::optional<Index> count) {
                      Value x = b.load(
                          Run{row + feature * stride, stride, count}, lanes);
                      b.store(b.widen(x, input.origin.getElementType()),
                              input.at(token, feature));
                    });
    });
  });
}

void BlockKernel::emitRounding(const Batch &batch, size_t stage) {
  const TokenBlock &input = batch.inputs[stage];
  emitTasks(input.tokens, input.getSize(), "round", [&](Interval tokens) {
    b.loop(tokens, 1, [&](Index token) {
      roundToken(b, input, token, projections[stage].weights);
    });
  });
}

void BlockKernel::emitProjection(const Batch &batch, size_t stage) {
  const TokenBlock &input = batch.inputs[stage];
  ArrayRef<Weight> weights = projections[stage].weights;
  TilingAttr tiling = input.geometry.tiling;
  int64_t quantum = input.geometry.getUnitQuantum();
  Index units = widths[stage + 1];

  // An item is one tile of tokens on one quantum of units, and tokens count
  // fastest. So threads share out the weights, and share out the tokens only
  // where that keeps them level.
  Index tiles = ceilDiv(input.tokens, tiling.getTokens());
  Index count = ceilDiv(units, quantum) * tiles;
  Index work = count * quantum * input.features * weights.size();
  emitTasks(count, work, "project", [&](Interval items) {
    SmallVector<Pointer> sums;
    for (size_t i = 0; i < weights.size(); ++i)
      sums.push_back(b.allocateOnStack(batch.maxTokens * tiling.getWidth(),
                                       b.getF32Type()));

    b.advance(items, [&](Index item) {
      Index firstTile = item % tiles, left = items.end - item;
      Index tileCount = min(tiles - firstTile, left);
      Index quanta =
          b.select(b.equal(tileCount, tiles),
                   min(left / tiles, tiling.getWidth() / quantum), 1);
      Index firstToken = firstTile * tiling.getTokens();
      Index firstUnit = item / tiles * quantum;
      Interval tokens{
          firstToken,
          min(firstToken + tileCount * tiling.getTokens(), input.tokens)};
      Interval group{firstUnit, min(firstUnit + quanta * quantum, units)};

      for (size_t i : llvm::seq(weights.size()))
        environment.outliner->emitOutlined(b, "multiply", [&] {
          emitMultiply(b, input, batch.maxTokens, weights[i],
                       {tokens, group, sums[i], i});
        });
      emitFinish(batch, stage, tokens, group, sums);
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

void BlockKernel::emitFinish(const Batch &batch, size_t stage, Interval tokens,
                             Interval units, ArrayRef<Pointer> sums) {
  const Projection &projection = projections[stage];
  int64_t lanes = dots[stage].lanes;
  int64_t width = batch.inputs[stage].geometry.tiling.getWidth();

  // Returns the vector of an operand that starts at a token and a unit.
  auto locate = [&](const Extra &operand, Index token, Index unit,
                    std::optional<Index> count) {
    Matrix matrix = Matrix::ofTokens(b, operand);
    return Run{matrix.at(batch.first + token, unit),
               *matrix.columns.getStride(), count};
  };

  b.loop(tokens, 1, [&](Index token) {
    forEachVector(
        b, units, widths[stage + 1], lanes,
        [&](Index unit, std::optional<Index> count) {
          SmallVector<Value> arguments;
          for (Pointer sum : sums)
            arguments.push_back(
                b.load(sum + token * width + (unit - units.begin), lanes));
          for (const Extra &extra : projection.extras) {
            if (!isa<MemRefType>(extra.value.getType())) {
              arguments.push_back(b.splat(extra.value, lanes));
              continue;
            }
            Run run = locate(extra, token, unit, count);
            arguments.push_back(extra.variesByUnit()
                                    ? b.load(run, lanes)
                                    : b.splat(b.loadScalar(run.first), lanes));
          }

          Value result = applyRegion(b, projection, arguments, lanes);
          if (stage + 1 == projections.size())
            return b.store(result, locate({op.getInit(), Extent::PerElement},
                                          token, unit, count));
          b.store(
              b.widen(result, batch.inputs[stage + 1].origin.getElementType()),
              Run{batch.inputs[stage + 1].at(token, unit), 1, count});
        });
  });
}
