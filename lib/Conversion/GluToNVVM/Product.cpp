//===- Product.cpp - One projection, as its GPU kernel sees it ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "FastActivations.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;

TileGrid::TileGrid(Index tokens, Index units, GpuTilingAttr tiling,
                   const Grouping *grouping)
    : grouping(grouping), tokens(tokens),
      tileTokens(tiling.getTokens() * tiling.getCluster()),
      tileUnits(tiling.getUnits()),
      tokenTiles(grouping ? grouping->getMostSlabs(tileTokens)
                          : ceilDiv(tokens, tileTokens)),
      unitTiles(max(ceilDiv(units, tileUnits), 1)) {}

TileGrid TileGrid::resolve(GpuBuilder &b) const {
  TileGrid grid = *this;
  if (grouping)
    grid.tokenTiles = b.loadIndex(grouping->getSlabCount(tileTokens));
  return grid;
}

Tile TileGrid::locate(GpuBuilder &b, Index number) const {
  // Tokens count fastest within a band, which makes a wave of tiles square.
  constexpr int64_t kBandTokens = 2048;
  int64_t bandTiles = std::max<int64_t>(kBandTokens / tileTokens, 1);
  Index perBand = unitTiles * bandTiles;
  Index first = number / perBand * bandTiles, inBand = number % perBand;
  Index height = min(tokenTiles - first, bandTiles);
  Index tokenTile = first + inBand % height, unit = inBand / height * tileUnits;
  if (!grouping)
    return {tokenTile * tileTokens, unit, tokens, /*expert=*/0};
  Grouping::Slab slab = grouping->loadSlab(b, tileTokens, tokenTile);
  return {slab.rows.begin, unit, slab.rows.end, slab.expert};
}

Product::Product(GpuBuilder &b, const GpuOperands &operands, Matrix input,
                 Matrix output)
    : operands(operands), input(std::move(input)), output(std::move(output)) {
  for (Weight weight : operands.getMatrices()) {
    if (operands.arePaired())
      weight.layout = LayoutAttr::get(b.getContext(), Order::InOut);
    matrices.push_back(Matrix::ofWeight(b, weight.getCodes()));
    factors.emplace_back();
    for (size_t position : llvm::seq(weight.factors.size()))
      factors.back().push_back(Matrix::ofWeight(b, weight.getFactor(position)));
  }
  for (const Extra &extra : operands.projection.extras)
    extras.push_back(isa<MemRefType>(extra.value.getType())
                         ? std::optional(Matrix::ofTokens(b, extra))
                         : std::nullopt);
}

Matrix Product::getInput(GpuBuilder &b, const Tile &tile) const {
  Matrix matrix = input;
  matrix.rows.size = tile.tokenEnd;
  if (gathers())
    matrix.rows.gather = [this, &b, tile](Index token) {
      return describe(b, tile, token).token;
    };
  return matrix;
}

void Product::resetCounters(GpuBuilder &b, int64_t threads) const {
  if (!operands.followsKernel && rendezvous.counters.buffer)
    b.forEachInGrid(rendezvous.tiles, threads, [&](Index tile) {
      b.store(b.i32(0), rendezvous.counters + tile);
    });
}

Product::Row Product::describe(GpuBuilder &b, const Tile &tile,
                               Index token) const {
  token = min(token, tile.tokenEnd - 1);
  if (!grouping)
    return {token, /*choice=*/0, /*expert=*/0, /*weight=*/nullptr};
  Index choice = b.loadIndex(grouping->getChoiceOf(token));
  return {choice / grouping->perToken, choice, tile.expert,
          gathers() ? nullptr
                    : b.toF32(b.load(grouping->weights.at(choice, 0)))};
}

Value Product::finish(GpuBuilder &b, const Row &row, Index unit,
                      ValueRange sums) const {
  const Projection &projection = operands.projection;
  unit = min(unit, getUnits() - 1);
  SmallVector<Value> arguments(sums);
  for (auto [extra, matrix] : llvm::zip_equal(projection.extras, extras)) {
    Index position = extra.variesByChoice() ? row.choice : row.token;
    if (extra.variesByExpert())
      position = row.expert;
    arguments.push_back(matrix ? b.load(matrix->at(position, unit))
                               : extra.value);
  }

  bool roundsToNarrow = !output.getElementType().isF32();
  IRMapping values;
  values.map(projection.region->getArguments(), arguments);
  for (Operation &op : projection.region->front().without_terminator()) {
    Value fast = roundsToNarrow ? emitFastActivation(b, &op, values) : nullptr;
    if (fast)
      values.map(op.getResult(0), fast);
    else
      b.clone(op, values);
  }
  Value result = values.lookup(projection.getYielded());
  return row.weight ? arith::MulFOp::create(b, result, row.weight) : result;
}
