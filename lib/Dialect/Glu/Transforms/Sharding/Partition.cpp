//===- Partition.cpp - One process's share of a block ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Partition.h"

#include "AffineEpilogue.h"
#include "Loops.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Shard/Interfaces/ShardingInterfaceImpl.h"
#include "mlir/Dialect/Shard/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::glu;

static Value createEmptyLike(ImplicitLocOpBuilder &b, Value tensor,
                             Type element) {
  return tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), tensor), element);
}

/// A `linalg.generic` over the elements of `inits`. `body` gets one value for
/// each input and init, and returns one for each init.
static ValueRange
createElementwise(ImplicitLocOpBuilder &b, ArrayRef<Extra> inputs,
                  ValueRange inits,
                  function_ref<SmallVector<Value>(ValueRange)> body) {
  unsigned rank = cast<ShapedType>(inits.front().getType()).getRank();
  auto loops = llvm::to_vector(llvm::seq(rank));
  SmallVector<Value> values;
  SmallVector<AffineMap> maps;
  for (const Extra &input : inputs) {
    values.push_back(input.value);
    maps.push_back(AffineMap::getMultiDimMapWithTargets(
        rank, input.selectDims<unsigned>(loops, /*choices=*/rank - 1),
        b.getContext()));
  }
  maps.append(inits.size(), b.getMultiDimIdentityMap(rank));
  return linalg::GenericOp::create(
             b, inits.getTypes(), values, inits, maps,
             SmallVector<utils::IteratorType>(rank,
                                              utils::IteratorType::parallel),
             [&](OpBuilder &, Location, ValueRange arguments) {
               linalg::YieldOp::create(b, body(arguments));
             })
      .getResults();
}

/// Changes the operands of the last projection's region, but not the region.
static void setLastExtras(BlockOpInterface op, ArrayRef<Extra> extras) {
  SmallVector<Value> values;
  SmallVector<Attribute> attributes;
  for (const Extra &extra : extras) {
    values.push_back(extra.value);
    attributes.push_back(ExtentAttr::get(op.getContext(), extra.extent));
  }
  auto extents = ArrayAttr::get(op.getContext(), attributes);
  TypeSwitch<Operation *>(op)
      .Case([&](GatedMatmulOp matmul) {
        matmul.getHiddenExtrasMutable().assign(values);
        matmul.setHiddenExtentsAttr(extents);
      })
      .Case<FfnOp, MoeOp>([&](auto block) {
        block.getEpilogueExtrasMutable().assign(values);
        block.setEpilogueExtentsAttr(extents);
      });
}

/// Renumbers the routing of `local`, which has the `position`th share of
/// `total` experts. Those of other processes become no expert. A bad index
/// stays bad on every process, so that none waits for one that has failed.
static void routeLocally(ImplicitLocOpBuilder &b, BlockOpInterface local,
                         const Routing &routing, Value position,
                         int64_t total) {
  int64_t share =
      local.getProjections().back().weights.front().getType().getDimSize(0);
  Type indexType = getElementTypeOrSelf(routing.experts.value);
  Type weightType = getElementTypeOrSelf(routing.weights.value);
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(b, indexType, value);
  };
  Value first = arith::MulIOp::create(
      b, arith::IndexCastOp::create(b, indexType, position), constant(share));

  ValueRange renumbered = createElementwise(
      b, {routing.experts, routing.weights},
      {createEmptyLike(b, routing.experts.value, indexType),
       createEmptyLike(b, routing.weights.value, weightType)},
      [&](ValueRange arguments) -> SmallVector<Value> {
        auto isBelow = [&](Value index, int64_t end) -> Value {
          return arith::CmpIOp::create(b, arith::CmpIPredicate::ult, index,
                                       constant(end));
        };
        auto select = [&](Value condition, Value yes, Value no) -> Value {
          return arith::SelectOp::create(b, condition, yes, no);
        };
        Value expert = arguments[0], weight = arguments[1];
        Value own = arith::SubIOp::create(b, expert, first);
        Value isOwn = isBelow(own, share);
        Value none = constant(share);
        Value other = select(isBelow(expert, total + 1), none, expert);
        // The index `total` keeps its weight, which the local op checks.
        Value zero = arith::ConstantOp::create(b, b.getZeroAttr(weightType));
        Value otherWeight = select(isBelow(expert, total), zero, weight);
        return {select(isOwn, own, other), select(isOwn, weight, otherWeight)};
      });
  routing.experts.operand->set(renumbered[0]);
  routing.weights.operand->set(renumbered[1]);
}

/// Adapts the epilogue of `local`, a mixture with the `position`th share of the
/// hidden units.
static void shareEpilogue(ImplicitLocOpBuilder &b, BlockOpInterface local,
                          Value position) {
  Projection down = local.getProjections().back();
  if (!applyToPartialSum(*down.region))
    return;
  Value number = arith::IndexCastOp::create(b, b.getI32Type(), position);
  down.extras.push_back(
      {arith::SIToFPOp::create(b, b.getF32Type(), number), Extent::Uniform});
  setLastExtras(local, down.extras);
}

/// Makes `local` yield its partial sums in f32, and adds those of `axes`. What
/// it did to the sums follows the all-reduce.
static Value reduceAndFinish(ImplicitLocOpBuilder &b, BlockOpInterface local,
                             StringRef grid, ArrayRef<shard::GridAxis> axes) {
  Value init = local.getInit();
  Type element = getElementTypeOrSelf(init);
  Region body;
  Projection finish{{}, {}, &body};
  if (local.getRouting()) {
    buildRoundingRegion(body, b.getLoc(), element);
  } else {
    Projection last = local.getProjections().back();
    finish.extras = last.extras;
    body.takeBody(*last.region);
    buildRoundingRegion(*last.region, b.getLoc(), b.getF32Type());
    setLastExtras(local, {});
  }

  bool isFinished = finish.getYielded() == body.getArgument(0);
  if (!isFinished)
    local.getInitMutable().set(createEmptyLike(b, init, b.getF32Type()));
  Value partial = local->getResult(0);
  partial.setType(local.getInitType());
  b.setInsertionPointAfter(local);
  Value sums = shard::AllReduceOp::create(b, partial, grid, axes,
                                          shard::ReductionKind::Sum);
  if (isFinished)
    return sums;

  finish.extras.insert(finish.extras.begin(), {sums, Extent::PerElement});
  return createElementwise(b, finish.extras, init,
                           [&](ValueRange arguments) -> SmallVector<Value> {
                             return {
                                 finish.inlineRegion(b, arguments.drop_back())};
                           })
      .front();
}

Value glu::partitionBlock(ImplicitLocOpBuilder &b, BlockOpInterface op,
                          const shard::ShardingOption &split,
                          ValueRange operands) {
  auto local = cast<BlockOpInterface>(b.clone(*op));
  local->setOperands(operands);
  local->getResult(0).setType(local.getInitType());

  BlockLoops loops(op);
  SmallVector<shard::GridAxis> summed = shard::getReductionGridAxes(
      loops.getIteratorTypes(), split.shardingArray);
  if (summed.empty())
    return local->getResult(0);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(local);
  StringRef grid = split.grid.getValue();
  if (std::optional<Routing> routing = local.getRouting()) {
    if (ArrayRef axes = split.shardingArray[loops.experts()]; !axes.empty())
      routeLocally(
          b, local, *routing, shard::createProcessLinearIndex(grid, axes, b),
          op.getProjections().back().weights.front().getType().getDimSize(0));
    if (ArrayRef axes = split.shardingArray[loops.lastSum()]; !axes.empty())
      shareEpilogue(b, local, shard::createProcessLinearIndex(grid, axes, b));
  }
  llvm::sort(summed);
  return reduceAndFinish(b, local, grid, summed);
}
