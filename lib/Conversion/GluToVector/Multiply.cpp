//===- Multiply.cpp - The loop nest that multiplies -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Multiply.h"

#include "Int8Dot.h"
#include "TileReader.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

using namespace mlir;
using namespace mlir::glu;

using Values = KernelBuilder::Values;

namespace {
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
  MultiplyEmitter(VectorBuilder &b, const TokenBlock &input, RowBounds bounds,
                  const Weight &weight, const Product &product);

  void emit();

private:
  bool hasOneTile() const { return bounds.max == tileTokens; }
  Index getPaddedUnits() const {
    return roundUp(product.units.size(), geometry.getUnitQuantum());
  }
  Pointer getSums(Index token, Index unit) {
    return product.sums + token * tiling.getWidth() +
           (unit - product.units.begin);
  }

  void clearSums();
  void emitTile(Interval features, Index unit);
  Index emitExpansion(const WeightTile &tile);
  void emitFittingTile(const WeightTile &tile, Interval tokens);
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
  RowBounds bounds;
  int64_t tileTokens;
  /// A block of many tokens outgrows the second-level cache, so a register tile
  /// fetches the input of the next but one.
  bool prefetchesInput;

  /// The units between those of one tile. The inner form takes them far apart,
  /// so that each accumulator reads on through neighbouring rows: the hardware
  /// fetches a long stream faster than many short ones.
  Index spacing;
  TileReader weights;
};
} // namespace

MultiplyEmitter::MultiplyEmitter(VectorBuilder &b, const TokenBlock &input,
                                 RowBounds bounds, const Weight &weight,
                                 const Product &product)
    : b(b), input(input), product(product), geometry(input.geometry),
      tiling(geometry.tiling), dot(geometry.dot), bounds(bounds),
      tileTokens(std::min(tiling.getTokens(), bounds.max)),
      prefetchesInput(!geometry.isInner() && bounds.max > 8 * tileTokens),
      spacing(geometry.isInner() ? getPaddedUnits() / tiling.getVectors() : 1),
      weights(b, weight, geometry, input.features, spacing) {}

void MultiplyEmitter::emit() {
  clearSums();
  weights.sharePrefetches(product.tokens.size());
  Interval firstUnits = product.units;
  Index unitStep = geometry.getTileUnits();
  if (geometry.isInner()) {
    firstUnits.end = min(firstUnits.begin + spacing, firstUnits.end);
    unitStep = 1;
  }

  // The inner loop is the one that reads memory in order.
  Interval allFeatures{0, input.features};
  if (weights.readsAcrossUnits())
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

void MultiplyEmitter::clearSums() {
  Index end = product.units.begin + getPaddedUnits();
  Value zero = b.zero(VectorType::get(dot.lanes, b.getF32Type()));
  b.loop(product.tokens, 1, [&](Index token) {
    b.loop({product.units.begin, end}, dot.lanes,
           [&](Index unit) { b.store(zero, getSums(token, unit)); });
  });
}

void MultiplyEmitter::emitTile(Interval features, Index unit) {
  WeightTile tile = weights.open(features, unit);
  Interval tokens = product.tokens;
  if (Value isEncoded = weights.isEncoded()) {
    WeightTile encoded = weights.expand(tile, /*isShared=*/!hasOneTile());
    Values served = b.choose(
        isEncoded, [&] { return Values{b.value(emitExpansion(encoded))}; },
        [&] { return Values{b.value(0)}; });
    tokens.begin = tokens.begin + b.index(served[0]);
  }
  b.forEachPiece(tokens, tileTokens,
                 [&](Interval piece) { emitFittingTile(tile, piece); });
}

/// Runs the register tile that decodes. Returns the tokens that it has served.
Index MultiplyEmitter::emitExpansion(const WeightTile &tile) {
  Interval all = product.tokens;
  if (hasOneTile()) {
    emitFittingTile(tile, all);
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

/// Emits register tiles of several sizes, and runs the smallest that holds the
/// tokens. A second pass over the weights would cost more than a spare row
/// does.
void MultiplyEmitter::emitFittingTile(const WeightTile &tile, Interval tokens) {
  int64_t fewest = hasOneTile() ? std::min(bounds.min, tileTokens) : 1;
  SmallVector<int64_t> sizes;
  if (hasOneTile() && fewest == 1 && tileTokens % 2 == 0)
    sizes.push_back(1);
  for (int64_t rows = fewest + (tileTokens - fewest) % 2; rows <= tileTokens;
       rows += 2)
    sizes.push_back(rows);
  b.chooseLeast(sizes, tokens.size(), [&](int64_t rows) {
    emitRegisterTile(tile, {tokens, rows});
    return Values();
  });
}

void MultiplyEmitter::emitRegisterTile(const WeightTile &tile,
                                       const TokenTile &tokens) {
  int64_t vectors = tiling.getVectors(), rows = tokens.rows;
  Index first = product.tokens.begin;
  TileReader::Share share = weights.beginPrefetch(
      tile, {tokens.range.begin - first, tokens.range.end - first});

  Values sums(rows * vectors,
              b.zero(VectorType::get(dot.lanes, b.getF32Type())));
  Index steps = ceilDiv(tile.features.size(), weights.getStepFeatures(tile));
  sums = b.loop({0, steps}, 1, sums, [&](Index step, ValueRange before) {
    if (rows != 0)
      weights.prefetch(tile, share, step);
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

/// Adds the products of one step, which is a packet if the tile holds codes.
Values MultiplyEmitter::emitStep(const WeightTile &tile,
                                 const TokenTile &tokens, Index step,
                                 ValueRange before) {
  Index token = tokens.range.begin;
  if (dot.isInteger()) {
    Pointer records =
        input.atRecord(token, tile.features.begin) +
        step * (kPacketFeatures / dot.block * input.getRecordWords());
    return accumulateInt8(b, input, tokens, records, weights.getCodes(),
                          product.position, step, before);
  }

  Values sums(before);
  Pointer firstInput = input.at(token, tile.features.begin);
  weights.loadStep(tile, step, [&](Index feature, ValueRange operands) {
    accumulate(sums, operands, tokens, firstInput + feature);
  });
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
      pitch * tokens.rows * weights.getStepFeatures(tile) / tiling.getDepth();
  int64_t line =
      kCacheLineBytes * 8 / first.getElementType().getIntOrFloatBitWidth();
  for (int64_t offset = 0; offset < share; offset += line)
    b.prefetch(first + step * share + (2 * pitch * tokens.rows + offset));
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
                       RowBounds bounds, const Weight &weight,
                       const Product &product) {
  MultiplyEmitter(b, input, bounds, weight, product).emit();
}
