//===- Multiply.cpp - The loop nest that multiplies -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Multiply.h"

#include "CompactWeight.h"
#include "Int8Dot.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

using namespace mlir;
using namespace mlir::glu;

using Values = KernelBuilder::Values;

namespace {
/// The weights that stay in the first-level cache while all tokens pass.
struct WeightTile {
  Interval features;
  Index firstUnit;
  /// Where each accumulator's weights start.
  SmallVector<WeightView> vectors;
  /// The tile that is fetched from memory meanwhile.
  WeightView ahead;
  /// Set if a register tile decodes compact weights; then `vectors` are where
  /// it leaves them for the others, if there are any.
  bool isEncoded = false;
};

/// ```
/// for each tile of units
///   for each chunk of `depth` features
///     for each tile of tokens
///       sums += tokens[tile, chunk] · weights[chunk, tile]
/// ```
/// Summing each chunk from zero also keeps the rounding error of a long sum
/// small. Of compact weights, the first tile of tokens decodes a chunk for all.
class MultiplyEmitter {
public:
  MultiplyEmitter(VectorBuilder &b, const TokenBlock &input, int64_t maxTokens,
                  const Weight &weight, const Product &product);

  void emit();

private:
  bool isStaged() const { return tiling.getForm() == Form::Staged && !compact; }
  bool hasOneTile() const { return maxTokens == tileTokens; }
  /// Whether the register tile reads codes, and not floats made of them.
  bool readsCodes() const {
    return quantized && (dot.isInteger() || !isStaged());
  }
  /// Positions in `weights`, which are bytes if it holds codes.
  Index toStored(Index features) const {
    return quantized ? features * packetBytes / kPacketFeatures : features;
  }
  int64_t getStoredDepth() const {
    return *toStored(tiling.getDepth()).getConstant();
  }
  bool hasUnitEdge() const {
    return (units % geometry.getUnitQuantum()).getConstant() != 0;
  }
  Index getPaddedUnits() const {
    return roundUp(product.units.size(), geometry.getUnitQuantum());
  }
  Pointer getSums(Index token, Index unit) {
    return product.sums + token * tiling.getWidth() +
           (unit - product.units.begin);
  }

  void clearSums();
  void emitTile(Interval features, Index unit);
  WeightView findTileAhead(Interval features, Index unit);
  WeightTile openTile(Interval features, Index unit);
  void decodeTile(WeightTile &tile);
  Index expandTile(WeightTile &tile);
  Index emitExpansion(const WeightTile &tile);
  /// Elements of `weights`, as a distance in memory.
  Index toMemory(Index elements) {
    return compact ? b.select(compact->isEncoded(tag),
                              compact->toEncoded(elements), elements)
                   : elements;
  }
  int64_t getStepFeatures(const WeightTile &tile) const {
    if (tile.isEncoded)
      return kCompactFeatures;
    return readsCodes() ? kPacketFeatures : geometry.getStepFeatures();
  }
  void accumulateEncoded(MutableArrayRef<Value> sums, const WeightTile &tile,
                         const TokenTile &tokens, Index feature);
  void emitFittingTile(const WeightTile &tile, const TokenTile &largest);
  void emitRegisterTile(const WeightTile &tile, const TokenTile &tokens);
  Values emitStep(const WeightTile &tile, const TokenTile &tokens, Index step,
                  ValueRange sums);
  void prefetchInput(const WeightTile &tile, const TokenTile &tokens,
                     Index step);
  void accumulate(MutableArrayRef<Value> sums, ValueRange operands,
                  const TokenTile &tokens, Pointer firstInput);
  Value loadInput(Pointer first);
  void addRow(ArrayRef<Value> sums, Pointer to);
  void addToSums(Value vector, Pointer sums);

  VectorBuilder &b;
  const TokenBlock &input;
  const Product &product;
  Geometry geometry;
  TilingAttr tiling;
  DotStep dot;
  int64_t maxTokens, tileTokens;
  /// A block of many tokens outgrows the second-level cache, so a register tile
  /// fetches the input of the next but one.
  bool prefetchesInput;
  Index units;
  WeightView weights;
  std::optional<QuantizedWeight> quantized;
  int64_t packetBytes = 0;
  std::optional<CompactWeight> compact;
  Value tag;

  /// The units between those of one tile. The inner form takes them far apart,
  /// so that each accumulator reads on through neighbouring rows: the hardware
  /// fetches a long stream faster than many short ones.
  Index spacing = 1;
  /// The elements of the next tile that each token fetches.
  Index aheadPerToken;
  /// Copies of a tile: as it lies, as panels, as panels of decoded floats, and
  /// as the panels that a compact weight stands for. Those that are not needed
  /// are null.
  Pointer padded, staged, decoded, expanded;
};
} // namespace

MultiplyEmitter::MultiplyEmitter(VectorBuilder &b, const TokenBlock &input,
                                 int64_t maxTokens, const Weight &weight,
                                 const Product &product)
    : b(b), input(input), product(product), geometry(input.geometry),
      tiling(geometry.tiling), dot(geometry.dot), maxTokens(maxTokens),
      tileTokens(std::min(tiling.getTokens(), maxTokens)),
      prefetchesInput(!geometry.isInner() && maxTokens > 8 * tileTokens),
      units(b.index(weight.getUnits(b, b.getLoc()))),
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
    if (!hasOneTile())
      expanded = b.allocateOnStack(
          roundUp(tileUnits, weights.getFeatureStride()).getConstant().value() *
              tiling.getDepth(),
          weights.getElementType());
  }
  padded = weights.allocatePaddedTile(getStoredDepth(), tileUnits);
  if (geometry.isInner())
    spacing = getPaddedUnits() / tiling.getVectors();
  if (isStaged() && !(quantized && weight.layout.isPanels()))
    staged = b.allocateOnStack(getStoredDepth() * tileUnits,
                               weights.getDot().operandType);
  if (quantized && !readsCodes())
    decoded = b.allocateOnStack(tiling.getDepth() * tileUnits, dot.operandType);
}

void MultiplyEmitter::emit() {
  clearSums();
  aheadPerToken =
      ceilDiv(toMemory(weights.getFeatureStride() * getStoredDepth()),
              product.tokens.size());
  Interval firstUnits = product.units;
  Index unitStep = geometry.getTileUnits();
  if (geometry.isInner()) {
    firstUnits.end = min(firstUnits.begin + spacing, firstUnits.end);
    unitStep = 1;
  }

  // The inner loop is the one that reads memory in order.
  Interval allFeatures{0, input.features};
  if (weights.getOrder() == Order::InOut && !isStaged())
    b.forEachPiece(allFeatures, tiling.getDepth(), [&](Interval features) {
      b.loop(firstUnits, unitStep,
             [&](Index unit) { emitTile(features, unit); });
    });
  else
    b.loop(firstUnits, unitStep, [&](Index unit) {
      b.forEachPiece(allFeatures, tiling.getDepth(),
                     [&](Interval features) { emitTile(features, unit); });
    });
}

void MultiplyEmitter::emitTile(Interval features, Index unit) {
  WeightTile tile = openTile(features, unit);

  Interval tokens = product.tokens;
  if (compact)
    tokens.begin = tokens.begin + expandTile(tile);
  b.forEachPiece(tokens, tileTokens, [&](Interval piece) {
    emitFittingTile(tile, {piece, tileTokens});
  });
}

/// Emits register tiles of several sizes, and runs the smallest that holds the
/// tokens. A second pass over the weights would cost more than a spare row
/// does.
void MultiplyEmitter::emitFittingTile(const WeightTile &tile,
                                      const TokenTile &largest) {
  int64_t fewer = largest.rows - 2;
  if (fewer == 0 && hasOneTile())
    fewer = 1;
  if (fewer <= 0)
    return emitRegisterTile(tile, largest);
  b.when(
      b.less(fewer, largest.range.size()),
      [&] { emitRegisterTile(tile, largest); },
      [&] { emitFittingTile(tile, {largest.range, fewer}); });
}

void MultiplyEmitter::clearSums() {
  Index end = product.units.begin + getPaddedUnits();
  Value zero = b.zero(VectorType::get(dot.lanes, b.getF32Type()));
  b.loop(product.tokens, 1, [&](Index token) {
    b.loop({product.units.begin, end}, dot.lanes,
           [&](Index unit) { b.store(zero, getSums(token, unit)); });
  });
}

WeightView MultiplyEmitter::findTileAhead(Interval features, Index unit) {
  // Past the end of a row or a panel lies the start of the next.
  if (compact) {
    Pointer first = weights.getOrigin();
    Index offset = weights.at(features.begin + tiling.getPrefetch(), unit)
                       .getOrigin()
                       .offset -
                   first.offset;
    return weights.movedTo(first + toMemory(offset));
  }
  if (!isStaged())
    return weights.at(toStored(features.begin + tiling.getPrefetch()), unit)
        .spaced(spacing);
  Value isLast = b.equal(features.end, input.features);
  Index nextFeature = b.select(isLast, 0, features.end);
  return weights.at(toStored(nextFeature),
                    b.select(isLast, unit + geometry.getTileUnits(), unit));
}

WeightTile MultiplyEmitter::openTile(Interval features, Index unit) {
  int64_t depth = getStoredDepth(), tileUnits = geometry.getTileUnits();
  int64_t step = staged.buffer ? std::max(weights.getPanelStep(), packetBytes)
                               : geometry.getStepFeatures();
  Index storedSize = toStored(features.size());

  // Static sizes that have no edge get no code for one.

  bool hasFeatureEdge = (toStored(input.features) % step).getConstant() != 0;
  Index validUnits = hasUnitEdge()
                         ? min(ceilDiv(units - unit, spacing), tileUnits)
                         : tileUnits;
  WeightView view = weights.at(toStored(features.begin), unit).spaced(spacing);
  if (hasUnitEdge() || hasFeatureEdge || !view.hasVectorLoads())
    view = view.padTile(storedSize, validUnits, depth, tileUnits, step, padded);

  // Past the last panel, the last is read again and its sums are ignored.
  auto getVector = [&](Index first) {
    if (view.getOrder() == Order::Panels)
      first = min(first, (validUnits - 1) / dot.lanes * dot.lanes);
    return view.at(0, first);
  };

  WeightTile tile{features, unit, {}, findTileAhead(features, unit)};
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
    quantized->open(features, unit, tile.vectors);
  if (decoded.buffer)
    decodeTile(tile);
  return tile;
}

/// Makes `tile` one of floats.
void MultiplyEmitter::decodeTile(WeightTile &tile) {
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

/// Makes `tile` one of ordinary panels. Returns the tokens that it has served
/// on the way.
Index MultiplyEmitter::expandTile(WeightTile &tile) {
  WeightTile encoded = tile;
  encoded.isEncoded = true;
  encoded.vectors.clear();
  Value isEncoded = compact->isEncoded(tag);
  if (expanded.buffer) {
    Index panelUnits = weights.getFeatureStride();
    for (auto [index, vector] : llvm::enumerate(tile.vectors)) {
      Index unit = index * dot.lanes;
      Pointer copy = expanded +
                     unit / panelUnits * panelUnits * tiling.getDepth() +
                     unit % panelUnits * dot.depth;
      encoded.vectors.push_back(vector.movedTo(copy));
      vector = vector.movedTo(b.select(isEncoded, copy, vector.getOrigin()));
    }
  }
  return b.index(b.choose(
      isEncoded, [&] { return Values{b.value(emitExpansion(encoded))}; },
      [&] { return Values{b.value(0)}; })[0]);
}

Index MultiplyEmitter::emitExpansion(const WeightTile &tile) {
  Interval all = product.tokens;
  if (hasOneTile()) {
    emitFittingTile(tile, {all, tileTokens});
    return all.size();
  }
  // With many tokens a short first tile is rare, so one of no rows does for
  // all.
  auto emitRows = [&](int64_t rows) {
    emitRegisterTile(tile, {{all.begin, all.begin + rows}, rows});
    return Values{b.value(rows)};
  };
  return b.index(b.choose(
      b.lessOrEqual(tileTokens, all.size()),
      [&] { return emitRows(tileTokens); }, [&] { return emitRows(0); })[0]);
}

void MultiplyEmitter::accumulateEncoded(MutableArrayRef<Value> sums,
                                        const WeightTile &tile,
                                        const TokenTile &tokens,
                                        Index feature) {
  SmallVector<Values> packets;
  for (int64_t vector : llvm::seq(tiling.getVectors())) {
    Index unit = tile.firstUnit + vector * dot.lanes;
    if (hasUnitEdge())
      unit = min(unit, (units - 1) / dot.lanes * dot.lanes);
    packets.push_back(compact->decode(tile.features.begin + feature, unit,
                                      compact->getHighBytes(tag)));
  }
  Pointer firstInput =
      input.at(tokens.range.begin, tile.features.begin) + feature;
  for (int64_t step = 0; step < kCompactFeatures; step += dot.depth) {
    auto operands = llvm::map_to_vector(packets, [&](ValueRange packet) {
      return compact->getOperand(packet, step);
    });
    for (auto [operand, vector] : llvm::zip(operands, tile.vectors))
      compact->storeOperand(operand, vector.at(feature + step, 0));
    accumulate(sums, operands, tokens, firstInput + step);
  }
}

/// Adds the products of one step, which is a packet if the tile holds codes.
Values MultiplyEmitter::emitStep(const WeightTile &tile,
                                 const TokenTile &tokens, Index step,
                                 ValueRange before) {
  Index token = tokens.range.begin;
  if (dot.isInteger()) {
    Pointer records =
        input.atRecord(token, tile.features.begin) +
        step * (kPacketFeatures / dot.block * input.getRecordWords());
    return accumulateInt8(b, input, tokens, records, *quantized,
                          product.position, step, before);
  }

  Values sums(before);
  if (tile.isEncoded) {
    accumulateEncoded(sums, tile, tokens, step * kCompactFeatures);
    return sums;
  }
  Pointer firstInput = input.at(token, tile.features.begin);
  if (readsCodes()) {
    quantized->decode(step, [&](int64_t feature, ValueRange operands) {
      accumulate(sums, operands, tokens,
                 firstInput + step * kPacketFeatures + feature);
    });
    return sums;
  }
  Index feature = step * geometry.getStepFeatures();
  auto operands =
      llvm::map_to_vector(tile.vectors, [&](const WeightView &vector) {
        return vector.at(feature, 0).loadOperand(dot.operandType);
      });
  accumulate(sums, operands, tokens, firstInput + feature);
  return sums;
}

/// Fetches the share of a later register tile's input that falls to a step.
void MultiplyEmitter::prefetchInput(const WeightTile &tile,
                                    const TokenTile &tokens, Index step) {
  Index token = tokens.range.begin, feature = tile.features.begin;
  Pointer first = dot.isInteger() ? input.atRecord(token, feature)
                                  : input.at(token, feature);
  int64_t pitch = dot.isInteger() ? input.getRecordPitch() : tiling.getDepth();
  int64_t share =
      pitch * tokens.rows * getStepFeatures(tile) / tiling.getDepth();
  int64_t line =
      kCacheLineBytes * 8 / first.getElementType().getIntOrFloatBitWidth();
  for (int64_t offset = 0; offset < share; offset += line)
    b.prefetch(first + step * share + (2 * pitch * tokens.rows + offset));
}

void MultiplyEmitter::emitRegisterTile(const WeightTile &tile,
                                       const TokenTile &tokens) {
  int64_t vectors = tiling.getVectors(), rows = tokens.rows;
  int64_t stepFeatures = getStepFeatures(tile);
  // What one operand of a vector spans, and how many it loads in a step.
  int64_t loadSpan = readsCodes() ? kQuadFeatures : geometry.getStepFeatures();
  int64_t loads = (readsCodes() ? packetBytes : stepFeatures) / loadSpan;

  // Each register tile fetches its share of the tile ahead, so that memory and
  // arithmetic overlap however many tokens there are.
  Index done = tokens.range.begin - product.tokens.begin,
        count = tokens.range.size();
  Index firstAhead = 0, aheadPerLoad = weights.getFeatureStride() * loadSpan;
  if (isStaged()) {
    tile.ahead.prefetchTile(getStoredDepth(), geometry.getTileUnits(),
                            {done, done + count}, product.tokens.size());
  } else if (weights.getOrder() != Order::InOut) {
    firstAhead = aheadPerToken * done;
    // Rounding up must not make it skip lines.
    aheadPerLoad = min(aheadPerLoad, ceilDiv(aheadPerToken * count * loadSpan,
                                             getStoredDepth()));
  }

  Values sums(rows * vectors,
              b.zero(VectorType::get(dot.lanes, b.getF32Type())));
  Index steps = ceilDiv(tile.features.size(), stepFeatures);
  sums = b.loop({0, steps}, 1, sums, [&](Index step, ValueRange before) {
    if (!isStaged() && tiling.getPrefetch() != 0 && rows != 0)
      for (int64_t load : llvm::seq(loads))
        for (int64_t vector : llvm::seq(vectors))
          tile.ahead.at(0, vector * geometry.getVectorUnits())
              .prefetchOperand(firstAhead +
                               (step * loads + load) * aheadPerLoad);
    if (prefetchesInput)
      prefetchInput(tile, tokens, step);
    return emitStep(tile, tokens, step, before);
  });

  for (int64_t row : llvm::seq(rows))
    b.when(b.lessOrEqual(row, tokens.getOffset(row)), [&] {
      addRow(ArrayRef(sums).slice(row * vectors, vectors),
             getSums(tokens.range.begin + row, tile.firstUnit));
    });
}

void MultiplyEmitter::addRow(ArrayRef<Value> sums, Pointer to) {
  Value totals = geometry.isInner() ? b.sumLanes(sums) : Value();
  for (auto [index, sum] : llvm::enumerate(sums)) {
    if (totals)
      addToSums(b.shuffle(totals, totals, 1,
                          [lane = index](int64_t) { return lane; }),
                to + spacing * index);
    else
      addToSums(sum, to + index * dot.lanes);
  }
}

Value MultiplyEmitter::loadInput(Pointer first) {
  if (geometry.isInner())
    return b.load(first, dot.getOperandLength());
  if (dot.depth == 1)
    return b.splat(b.loadScalar(first), dot.lanes);
  Value group = b.bitcast(b.load(first, dot.depth), b.getI32Type());
  return b.bitcast(b.splat(group, dot.lanes), dot.operandType);
}

/// The ISA's dot step on floats, for each token of a register tile.
void MultiplyEmitter::accumulate(MutableArrayRef<Value> sums,
                                 ValueRange operands, const TokenTile &tokens,
                                 Pointer firstInput) {
  for (int64_t row : llvm::seq(tokens.rows)) {
    Value x = loadInput(firstInput + tokens.getOffset(row) * tiling.getDepth());
    for (auto [sum, weight] :
         llvm::zip(sums.drop_front(row * operands.size()), operands))
      sum = dot.depth == 1 ? Value(vector::FMAOp::create(b, weight, x, sum))
                           : x86vector::DotBF16Op::create(b, sum.getType(), sum,
                                                          weight, x);
  }
}

void MultiplyEmitter::addToSums(Value vector, Pointer sums) {
  int64_t length = cast<VectorType>(vector.getType()).getNumElements();
  b.store(arith::AddFOp::create(b, b.load(sums, length), vector), sums);
}

void glu::emitMultiply(VectorBuilder &b, const TokenBlock &input,
                       int64_t maxTokens, const Weight &weight,
                       const Product &product) {
  MultiplyEmitter(b, input, maxTokens, weight, product).emit();
}
