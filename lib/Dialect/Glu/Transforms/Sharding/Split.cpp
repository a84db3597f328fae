//===- Split.cpp - How a grid shares out a block --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Split.h"

#include "AffineEpilogue.h"
#include "llvm/ADT/SmallSet.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;
using namespace mlir::shard;

/// The positions of the operands and results, with those of the weights first.
static SetVector<unsigned> listWeightsFirst(BlockOpInterface op) {
  SetVector<unsigned> positions;
  for (const Projection &projection : op.getProjections())
    for (const Weight &weight : projection.weights)
      positions.insert(weight.operand->getOperandNumber());
  positions.insert_range(llvm::seq(op->getNumOperands() + op->getNumResults()));
  return positions;
}

ShardingOption glu::chooseSplit(BlockOpInterface op,
                                ArrayRef<Sharding> shardings) {
  BlockLoops loops(op);
  SmallVector<AffineMap> maps = loops.getIndexingMaps();
  ShardingOption split;
  split.shardingArray.resize(loops.size());
  llvm::SmallSet<GridAxis, 4> taken;
  auto isTaken = [&](GridAxis axis) { return taken.contains(axis); };

  for (unsigned position : listWeightsFirst(op)) {
    const Sharding &sharding = shardings[position];
    if (!split.grid)
      split.grid = sharding.getGridAttr();
    for (auto [dim, attribute] :
         llvm::zip(maps[position].getResults(), sharding.getSplitAxes())) {
      auto loop = dyn_cast<AffineDimExpr>(dim);
      ArrayRef<GridAxis> axes = attribute;
      if (!loop || !loops.canSplit(loop.getPosition()) ||
          !split.shardingArray[loop.getPosition()].empty() ||
          llvm::any_of(axes, isTaken))
        continue;
      llvm::append_range(split.shardingArray[loop.getPosition()], axes);
      taken.insert_range(axes);
    }
  }
  split.empty = !split.grid;
  return split;
}

static SmallVector<Type> getOperandAndResultTypes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  return types;
}

std::vector<Sharding> glu::getShardings(BlockOpInterface op,
                                        const ShardingOption &split) {
  std::vector<Sharding> shardings;
  for (auto [type, map] : llvm::zip_equal(getOperandAndResultTypes(op),
                                          BlockLoops(op).getIndexingMaps())) {
    // Upstream cannot parse an empty list, so rank 0 has one entry too.
    ShardingArray axes(std::max(map.getNumResults(), 1U));
    for (auto [dim, ofDim] : llvm::zip(map.getResults(), axes))
      if (auto loop = dyn_cast<AffineDimExpr>(dim))
        ofDim = split.shardingArray[loop.getPosition()];
    removeTrailingEmptySubArray(axes);
    auto attributes = llvm::map_to_vector(axes, [&](ArrayRef<GridAxis> ofDim) {
      return GridAxesAttr::get(op.getContext(), ofDim);
    });
    shardings.push_back(isa<TensorType>(type)
                            ? Sharding::get(split.grid, attributes)
                            : Sharding());
  }
  return shardings;
}

//===----------------------------------------------------------------------===//
// What cannot be split
//===----------------------------------------------------------------------===//

LogicalResult glu::verifyShardings(BlockOpInterface op,
                                   ArrayRef<Sharding> shardings, GridOp grid) {
  auto isOnGrid = [&](GridAxis axis) {
    return axis < grid.getRank() && grid.getShape()[axis] != 0;
  };
  for (auto [type, sharding] :
       llvm::zip_equal(getOperandAndResultTypes(op), shardings)) {
    if (!sharding)
      continue;
    if (sharding.getGrid() != grid.getSymName())
      return op.emitOpError()
             << "has shardings on two grids, @" << grid.getSymName() << " and @"
             << sharding.getGrid();
    if (!sharding.getStaticHaloSizes().empty() ||
        !sharding.getStaticShardedDimsOffsets().empty())
      return op.emitOpError("takes no halo_sizes or sharded_dims_offsets; for "
                            "shares of unequal size, use dynamic dimensions");
    if (int64_t(sharding.getSplitAxes().size()) >
        std::max<int64_t>(cast<ShapedType>(type).getRank(), 1))
      return op.emitOpError()
             << "has split_axes for more dimensions than " << type << " has";
    for (ArrayRef<GridAxis> axes : sharding.getSplitAxes())
      if (!llvm::all_of(axes, isOnGrid))
        return op.emitOpError() << "is split along an axis on which @"
                                << grid.getSymName() << " has no processes";
  }
  return success();
}

namespace {
/// Upstream's passes round an uneven share down, and know nothing of layouts.
class SplitVerifier {
public:
  SplitVerifier(BlockOpInterface op, const ShardingOption &split, GridOp grid)
      : op(op), loops(op), split(split), grid(grid) {}

  LogicalResult verify();

private:
  /// The processes that share `loop`, or `ShapedType::kDynamic`.
  int64_t countShares(unsigned loop) const {
    return collectiveProcessGroupSize(split.shardingArray[loop], grid);
  }
  InFlightDiagnostic refuse(unsigned loop) {
    return op.emitOpError()
           << "cannot split its " << loops.getName(loop) << ": ";
  }
  LogicalResult verifyEven(unsigned loop, int64_t size);
  LogicalResult verifyCut(const Weight &weight, unsigned loop, int64_t size);
  LogicalResult verifyUnits(const Weight &weight, unsigned loop);
  LogicalResult verifyFeatures(const Weight &weight, unsigned loop);
  LogicalResult verifyMixture(const Projection &down);

  BlockOpInterface op;
  BlockLoops loops;
  const ShardingOption &split;
  GridOp grid;
};
} // namespace

LogicalResult SplitVerifier::verifyEven(unsigned loop, int64_t size) {
  int64_t shares = countShares(loop);
  if (ShapedType::isStatic(size) && ShapedType::isStatic(shares) &&
      size % shares != 0)
    return refuse(loop) << size << " do not divide evenly among " << shares
                        << " processes";
  return success();
}

LogicalResult SplitVerifier::verifyCut(const Weight &weight, unsigned loop,
                                       int64_t size) {
  if (weight.layout.isPanels())
    return refuse(loop) << weight.name
                        << " is in panels; partition before --glu-pack";
  if (weight.getQuantization() && ShapedType::isDynamic(countShares(loop)))
    return refuse(loop) << weight.name
                        << " is quantized, so the grid needs a static size";
  return verifyEven(loop, size);
}

LogicalResult SplitVerifier::verifyUnits(const Weight &weight, unsigned loop) {
  if (countShares(loop) == 1)
    return success();
  Part part = weight.layout.getPart();
  if (part == Part::FirstHalf || part == Part::SecondHalf)
    return refuse(loop) << weight.name << " is the " << stringifyPart(part)
                        << " of its operand, which a cut would give to some "
                           "processes only; pass the halves as two operands, "
                           "or interleave them as even and odd";
  return verifyCut(weight, loop, weight.getStaticUnits());
}

LogicalResult SplitVerifier::verifyFeatures(const Weight &weight,
                                            unsigned loop) {
  if (countShares(loop) == 1)
    return success();
  int64_t features = weight.getStaticFeatures();
  if (failed(verifyCut(weight, loop, features)))
    return failure();
  QuantizationAttr quantization = weight.getQuantization();
  if (!quantization)
    return success();

  int64_t indivisible = quantization.getPerByte();
  for (FactorAttr factor : quantization.getFactors())
    if (factor.countGroups(features) > 1)
      indivisible = std::lcm(indivisible, factor.getGroup());
  int64_t share = features / countShares(loop);
  if (share % indivisible != 0)
    return refuse(loop) << "each process would get " << share << ", but "
                        << weight.name << " is quantized in groups of "
                        << indivisible;
  return success();
}

LogicalResult SplitVerifier::verifyMixture(const Projection &down) {
  // A process finds its experts from its position, which needs equal shares.
  unsigned experts = loops.experts();
  if (!split.shardingArray[experts].empty() &&
      (down.weights.front().getType().isDynamicDim(0) ||
       ShapedType::isDynamic(countShares(experts))))
    return refuse(experts) << "their number in down, and the size of the grid, "
                              "must be static";

  if (split.shardingArray[loops.lastSum()].empty())
    return success();
  Operation *culprit = findNonAffineOp(*down.region);
  if (!culprit)
    return success();
  InFlightDiagnostic error =
      refuse(loops.lastSum())
      << "an expert's epilogue may only scale and shift its sum; split the "
         "experts instead";
  error.attachNote(culprit->getLoc()) << "this needs the whole sum";
  return error;
}

LogicalResult SplitVerifier::verify() {
  SmallVector<Projection, 2> projections = op.getProjections();
  for (auto [index, projection] : llvm::enumerate(projections))
    for (const Weight &weight : projection.weights)
      if (failed(verifyFeatures(weight, loops.features(index))) ||
          failed(verifyUnits(weight, loops.units(index))))
        return failure();
  if (op.getRouting() && failed(verifyMixture(projections.back())))
    return failure();

  for (auto [type, map] :
       llvm::zip(op->getOperandTypes(), loops.getIndexingMaps()))
    for (auto [dim, expression] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(expression);
          loop && failed(verifyEven(loop.getPosition(),
                                    cast<ShapedType>(type).getDimSize(dim))))
        return failure();
  return success();
}

LogicalResult glu::verifySplit(BlockOpInterface op, const ShardingOption &split,
                               GridOp grid) {
  return SplitVerifier(op, split, grid).verify();
}
