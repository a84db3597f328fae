//===- Product.cpp - One projection, as its GPU kernel sees it ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Product.h"

#include "FastActivations.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;

TileGrid::TileGrid(Index tokens, Index units, GpuTilingAttr tiling)
    : tileTokens(tiling.getTokens() * tiling.getCluster()),
      tileUnits(tiling.getUnits()), tokenTiles(ceilDiv(tokens, tileTokens)),
      unitTiles(max(ceilDiv(units, tileUnits), 1)) {}

Tile TileGrid::locate(Index number) const {
  // Tokens count fastest within a band, which makes a wave of tiles square.
  constexpr int64_t kBandTokens = 2048;
  int64_t bandTiles = std::max<int64_t>(kBandTokens / tileTokens, 1);
  Index perBand = unitTiles * bandTiles;
  Index first = number / perBand * bandTiles, inBand = number % perBand;
  Index height = min(tokenTiles - first, bandTiles);
  return {(first + inBand % height) * tileTokens, inBand / height * tileUnits};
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

void Product::resetCounters(GpuBuilder &b, int64_t threads) const {
  if (!operands.followsKernel && rendezvous.counters.buffer)
    b.forEachInGrid(rendezvous.tiles, threads, [&](Index tile) {
      b.store(b.i32(0), rendezvous.counters + tile);
    });
}

Value Product::finish(GpuBuilder &b, Index token, Index unit,
                      ValueRange sums) const {
  const Projection &projection = operands.projection;
  token = min(token, getTokens() - 1);
  unit = min(unit, getUnits() - 1);
  SmallVector<Value> arguments(sums);
  for (auto [extra, matrix] : llvm::zip_equal(projection.extras, extras))
    arguments.push_back(matrix ? b.load(matrix->at(token, unit)) : extra.value);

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
  return values.lookup(projection.getYielded());
}
