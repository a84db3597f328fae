//===- TileReader.cpp - Weights of any layout, a tile at a time -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileReader.h"

using namespace mlir;
using namespace mlir::glu;

TileReader::TileReader(VectorBuilder &b, const Weight &weight,
                       const Geometry &geometry, Index features, Index spacing)
    : b(b), geometry(geometry), tiling(geometry.tiling), dot(geometry.dot),
      features(features), units(b.index(weight.getUnits(b, b.getLoc()))),
      spacing(spacing),
      weights(weight.getQuantization()
                  ? CodeReader::viewBytes(b, weight, dot.lanes)
                  : WeightView(b, weight, dot)) {
  if (weight.getQuantization()) {
    quantized.emplace(b, weight, geometry);
    packetBytes = CodeReader::getPacketBytes(weight);
  }
  int64_t tileUnits = geometry.getTileUnits();
  if (weight.layout.isCompact()) {
    tag = compact.emplace(b, weight, dot).loadTag();
    expanded = b.allocateOnStack(
        roundUp(tileUnits, weights.getFeatureStride()).getConstant().value() *
            tiling.getDepth(),
        weights.getElementType());
  }
  padded = weights.allocatePaddedTile(getStoredDepth(), tileUnits);
  if (isStaged() && !(quantized && weight.layout.isPanels()))
    staged = b.allocateOnStack(getStoredDepth() * tileUnits,
                               weights.getDot().operandType);
  if (quantized && !readsCodes())
    decoded = b.allocateOnStack(tiling.getDepth() * tileUnits, dot.operandType);
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

WeightTile TileReader::open(Interval chunk, Index unit) {
  int64_t depth = getStoredDepth(), tileUnits = geometry.getTileUnits();
  int64_t step = staged.buffer ? std::max(weights.getPanelStep(), packetBytes)
                               : geometry.getStepFeatures();
  Index storedSize = toStored(chunk.size());

  // Static sizes that have no edge get no code for one.
  bool hasFeatureEdge = (toStored(features) % step).getConstant() != 0;
  Index validUnits = hasUnitEdge()
                         ? min(ceilDiv(units - unit, spacing), tileUnits)
                         : tileUnits;
  WeightView view = weights.at(toStored(chunk.begin), unit).spaced(spacing);
  if (hasUnitEdge() || hasFeatureEdge || !view.hasVectorLoads())
    view = view.padTile(storedSize, validUnits, depth, tileUnits, step, padded);

  // Past the last panel, the last is read again and its sums are ignored.
  auto getVector = [&](Index first) {
    if (view.getOrder() == Order::Panels)
      first = min(first, (validUnits - 1) / dot.lanes * dot.lanes);
    return view.at(0, first);
  };

  WeightTile tile{chunk, unit, {}, findTileAhead(chunk, unit)};
  WeightView panels(b, staged, depth, weights.getDot());
  if (staged.buffer)
    b.loop({0, tileUnits}, dot.lanes, [&](Index first) {
      getVector(first).storePanel(roundUp(storedSize, step),
                                  panels.at(0, first).getOrigin());
    });
  for (int64_t first = 0; first < tileUnits; first += geometry.getVectorUnits())
    tile.vectors.push_back(staged.buffer ? panels.at(0, first)
                                         : getVector(first));
  if (quantized)
    quantized->open(chunk, unit, tile.vectors);
  if (decoded.buffer)
    decodeTile(tile);
  return tile;
}

/// Makes `tile` one of floats.
void TileReader::decodeTile(WeightTile &tile) {
  WeightView panels(b, decoded, tiling.getDepth(), dot);
  for (auto [index, vector] : llvm::enumerate(tile.vectors))
    vector = panels.at(0, index * dot.lanes);
  b.loop(
      {0, ceilDiv(tile.features.size(), kPacketFeatures)}, 1,
      [&](Index packet) {
        quantized->decode(packet, [&](int64_t feature, ValueRange operands) {
          for (auto [vector, operand] : llvm::zip_equal(tile.vectors, operands))
            b.store(
                operand,
                vector.at(packet * kPacketFeatures + feature, 0).getOrigin());
        });
      });
}

WeightTile TileReader::expand(WeightTile &tile, bool isShared) {
  WeightTile encoded{
      tile.features, tile.firstUnit, {}, tile.ahead, /*isEncoded=*/true};
  if (!isShared)
    return encoded;
  Index panelUnits = weights.getFeatureStride();
  for (auto [index, vector] : llvm::enumerate(tile.vectors)) {
    Index unit = index * dot.lanes;
    Pointer copy = expanded +
                   unit / panelUnits * panelUnits * tiling.getDepth() +
                   unit % panelUnits * dot.depth;
    encoded.vectors.push_back(vector.movedTo(copy));
    vector = vector.movedTo(b.select(isEncoded(), copy, vector.getOrigin()));
  }
  return encoded;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

int64_t TileReader::getStepFeatures(const WeightTile &tile) const {
  if (tile.isEncoded)
    return kCompactFeatures;
  return readsCodes() ? kPacketFeatures : geometry.getStepFeatures();
}

void TileReader::loadStep(const WeightTile &tile, Index step,
                          function_ref<void(Index, ValueRange)> use) {
  Index first = step * getStepFeatures(tile);
  if (tile.isEncoded)
    return decodePackets(tile, first, use);
  if (readsCodes())
    return quantized->decode(step, [&](int64_t feature, ValueRange operands) {
      use(first + feature, operands);
    });
  use(first, llvm::map_to_vector(tile.vectors, [&](const WeightView &vector) {
        return vector.at(first, 0).loadOperand(dot.operandType);
      }));
}

void TileReader::decodePackets(const WeightTile &tile, Index feature,
                               function_ref<void(Index, ValueRange)> use) {
  SmallVector<KernelBuilder::Values> packets;
  for (int64_t vector : llvm::seq(tiling.getVectors())) {
    Index unit = tile.firstUnit + vector * dot.lanes;
    if (hasUnitEdge())
      unit = min(unit, (units - 1) / dot.lanes * dot.lanes);
    packets.push_back(compact->decode(tile.features.begin + feature, unit,
                                      compact->getHighBytes(tag)));
  }
  for (int64_t step = 0; step < kCompactFeatures; step += dot.depth) {
    auto operands = llvm::map_to_vector(packets, [&](ValueRange packet) {
      return compact->getOperand(packet, step);
    });
    for (auto [operand, vector] : llvm::zip(operands, tile.vectors))
      compact->storeOperand(operand, vector.at(feature + step, 0));
    use(feature + step, operands);
  }
}

//===----------------------------------------------------------------------===//
// Prefetching
//===----------------------------------------------------------------------===//

Index TileReader::toMemory(Index elements) {
  return compact ? b.select(isEncoded(), compact->toEncoded(elements), elements)
                 : elements;
}

WeightView TileReader::findTileAhead(Interval chunk, Index unit) {
  // Past the end of a row or a panel lies the start of the next.
  if (compact) {
    Pointer first = weights.getOrigin();
    Index offset = weights.at(chunk.begin + tiling.getPrefetch(), unit)
                       .getOrigin()
                       .offset -
                   first.offset;
    return weights.movedTo(first + toMemory(offset));
  }
  if (!isStaged())
    return weights.at(toStored(chunk.begin + tiling.getPrefetch()), unit)
        .spaced(spacing);
  Value isLast = b.equal(chunk.end, features);
  Index nextFeature = b.select(isLast, 0, chunk.end);
  return weights.at(toStored(nextFeature),
                    b.select(isLast, unit + geometry.getTileUnits(), unit));
}

void TileReader::sharePrefetches(Index tokens) {
  sharers = tokens;
  aheadPerToken =
      ceilDiv(toMemory(weights.getFeatureStride() * getStoredDepth()), tokens);
}

TileReader::Share TileReader::beginPrefetch(const WeightTile &tile,
                                            Interval own) {
  if (isStaged())
    tile.ahead.prefetchTile(getStoredDepth(), geometry.getTileUnits(), own,
                            sharers);
  Index whole = weights.getFeatureStride() * getLoadSpan();
  if (isStaged() || weights.getOrder() == Order::InOut)
    return {0, whole};
  // Rounding up must not make it skip lines.
  return {aheadPerToken * own.begin,
          min(whole, ceilDiv(aheadPerToken * own.size() * getLoadSpan(),
                             getStoredDepth()))};
}

void TileReader::prefetch(const WeightTile &tile, const Share &share,
                          Index step) {
  if (isStaged() || tiling.getPrefetch() == 0)
    return;
  int64_t loads =
      (readsCodes() ? packetBytes : getStepFeatures(tile)) / getLoadSpan();
  for (int64_t load : llvm::seq(loads))
    for (int64_t vector : llvm::seq(tiling.getVectors()))
      tile.ahead.at(0, vector * geometry.getVectorUnits())
          .prefetchOperand(share.first + (step * loads + load) * share.perLoad);
}
