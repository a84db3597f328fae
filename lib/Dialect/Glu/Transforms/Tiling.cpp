//===- Tiling.cpp - Tiling of the block ops -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/InterfaceModels.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::glu;

static SmallVector<Range> getResultDomain(BlockOpInterface op, OpBuilder &b) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(op);
  SmallVector<Range> domain;
  for (int64_t dim : llvm::seq(op.getInitType().getRank()))
    domain.push_back({b.getIndexAttr(0),
                      getDimSize(b, op.getLoc(), op.getInit(), dim),
                      b.getIndexAttr(1)});
  return domain;
}

static FailureOr<TilingResult> tileBlock(BlockOpInterface op, OpBuilder &b,
                                         ArrayRef<OpFoldResult> offsets,
                                         ArrayRef<OpFoldResult> sizes) {
  auto isWhole = [&](const Weight &weight) {
    return isZeroInteger(offsets.back()) &&
           isConstantIntValue(sizes.back(), weight.getStaticUnits());
  };
  auto isTileable = [&](const Weight &weight) {
    return isWhole(weight) ||
           (!weight.layout.isPanels() &&
            (!weight.getQuantization() || getConstantIntValue(sizes.back())));
  };
  if (!llvm::all_of(op.getProjections().back().weights, isTileable))
    return op.emitOpError("cannot be tiled along the units of panels, or cut a "
                          "quantized weight to a dynamic size");

  Location loc = op.getLoc();
  auto tiled = cast<BlockOpInterface>(b.clone(*op));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(tiled);
  TilingResult result{{tiled}, tiled->getResults(), {}};

  SmallVector<Range> tile;
  for (auto [offset, size] : llvm::zip_equal(offsets, sizes))
    tile.push_back({offset, size, b.getIndexAttr(1)});
  auto slice = [&](OpOperand &operand, ArrayRef<Range> ranges) {
    if (ranges.empty())
      return;
    auto [offsets, sizes, strides] = getOffsetsSizesAndStrides(ranges);
    result.generatedSlices.push_back(
        createSlice(b, loc, operand.get(), offsets, sizes, strides));
    operand.set(result.generatedSlices.back()->getResult(0));
  };
  auto all = [&](OpFoldResult size) {
    return Range{b.getIndexAttr(0), size, b.getIndexAttr(1)};
  };
  auto withAll = [&](OpFoldResult columns) {
    SmallVector<Range> ranges = tile;
    ranges.back() = all(columns);
    return ranges;
  };

  slice(tiled.getInputMutable(),
        withAll(getDimSize(b, loc, op.getInput(), tile.size() - 1)));
  slice(tiled.getInitMutable(), tile);

  SmallVector<Projection, 2> projections = tiled.getProjections();
  Range choices, experts;
  if (std::optional<Routing> routing = tiled.getRouting()) {
    choices = all(routing->getChoices(b, loc));
    experts = all(getDimSize(b, loc, projections[0].weights[0].value, 0));
    for (const Extra &chosen : {routing->experts, routing->weights})
      slice(*chosen.operand, chosen.selectDims<Range>(tile, choices));
  }

  // Only the last projection is cut along its units; a tile of the result
  // needs all the hidden ones.
  for (const Projection &projection : projections) {
    SmallVector<Range> ranges =
        &projection == &projections.back()
            ? tile
            : withAll(projection.weights.front().getUnits(b, loc));
    for (const Extra &extra : projection.extras)
      slice(*extra.operand, extra.selectDims<Range>(ranges, choices, experts));
  }
  for (const Weight &weight : projections.back().weights) {
    if (isWhole(weight))
      continue;
    Weight part = weight.sliceUnits(b, loc, offsets.back(), sizes.back());
    result.generatedSlices.push_back(part.value.getDefiningOp());
    for (Value factor : part.factors)
      result.generatedSlices.push_back(factor.getDefiningOp());
    weight.replaceWith(part);
  }

  for (Value value : result.tiledValues)
    value.setType(tiled.getInitType());
  return result;
}

namespace {
/// The loops are the dimensions of the result, all parallel.
template <typename OpT>
struct BlockTilingModel final
    : TilingInterface::ExternalModel<BlockTilingModel<OpT>, OpT> {
  using Mixed = ArrayRef<OpFoldResult>;

  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(
        cast<OpT>(op).getInit().getType().getRank(),
        utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    return getResultDomain(cast<OpT>(op), b);
  }

  FailureOr<TilingResult> getTiledImplementation(Operation *op, OpBuilder &b,
                                                 Mixed offsets,
                                                 Mixed sizes) const {
    return tileBlock(cast<OpT>(op), b, offsets, sizes);
  }

  FailureOr<TilingResult> generateResultTileValue(Operation *op, OpBuilder &b,
                                                  unsigned, Mixed offsets,
                                                  Mixed sizes) const {
    return tileBlock(cast<OpT>(op), b, offsets, sizes);
  }

  LogicalResult
  getResultTilePosition(Operation *, OpBuilder &, unsigned, Mixed offsets,
                        Mixed sizes, SmallVector<OpFoldResult> &resultOffsets,
                        SmallVector<OpFoldResult> &resultSizes) const {
    llvm::append_range(resultOffsets, offsets);
    llvm::append_range(resultSizes, sizes);
    return success();
  }
};
} // namespace

void glu::registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GluDialect *) {
    FfnOp::attachInterface<BlockTilingModel<FfnOp>>(*context);
    MoeOp::attachInterface<BlockTilingModel<MoeOp>>(*context);
    GatedMatmulOp::attachInterface<BlockTilingModel<GatedMatmulOp>>(*context);
  });
}
