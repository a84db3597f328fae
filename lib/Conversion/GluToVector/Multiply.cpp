//===- Multiply.cpp - The loop nest that multiplies -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Multiply.h"

#include "WeightView.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// The weights that stay in the first-level cache while all tokens pass.
struct WeightTile {
  Interval features;
  Index firstUnit;
  /// Where each accumulator's weights start.
  SmallVector<WeightView> vectors;
  /// The tile that is fetched from memory meanwhile.
  WeightView ahead;
};

/// ```
/// for each tile of units
///   for each chunk of `depth` features
///     for each tile of tokens
///       sums += tokens[tile, chunk] · weights[chunk, tile]
/// ```
/// Summing each chunk from zero also keeps the rounding error of a long sum
/// small.
class MultiplyEmitter {
public:
  MultiplyEmitter(VectorBuilder &b, const TokenBlock &input, int64_t maxTokens,
                  const Weight &weight, const Product &product)
      : b(b), input(input), product(product), geometry(input.geometry),
        tiling(geometry.tiling), dot(geometry.dot),
        tileTokens(std::min(tiling.getTokens(), maxTokens)),
        prefetchesInput(!geometry.isInner() && maxTokens > 8 * tileTokens),
        units(b.index(weight.getUnits(b, b.getLoc()))),
        weights(b, weight, dot) {
    padded =
        weights.allocatePaddedTile(tiling.getDepth(), geometry.getTileUnits());
    if (geometry.isInner())
      spacing = getPaddedUnits() / tiling.getVectors();
    if (isStaged())
      staged = b.allocateOnStack(tiling.getDepth() * geometry.getTileUnits(),
                                 dot.operandType);
  }

  void emit();

private:
  bool isStaged() const { return tiling.getForm() == Form::Staged; }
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
  void emitRegisterTile(const WeightTile &tile, Index token, int64_t rows);
  Value loadInput(Pointer first);
  Value accumulate(Value sum, Value weight, Value input);
  void addToSums(Value vector, Pointer sums);

  VectorBuilder &b;
  const TokenBlock &input;
  const Product &product;
  Geometry geometry;
  TilingAttr tiling;
  DotStep dot;
  int64_t tileTokens;
  /// A block of many tokens outgrows the second-level cache, so a register tile
  /// fetches the input of the next but one.
  bool prefetchesInput;
  Index units;
  WeightView weights;
  /// The units between those of one tile. The inner form takes them far apart,
  /// so that each accumulator reads on through neighbouring rows: the hardware
  /// fetches a long stream faster than many short ones.
  Index spacing = 1;
  Pointer padded, staged;
};
} // namespace

void MultiplyEmitter::emit() {
  clearSums();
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

  // Whole register tiles, then one for each bit of the remainder.
  Index remainder = product.tokens.size() % tileTokens;
  b.loop({product.tokens.begin, product.tokens.end - remainder}, tileTokens,
         [&](Index token) { emitRegisterTile(tile, token, tileTokens); });
  for (int64_t rows = llvm::bit_floor<uint64_t>(tileTokens - 1); rows > 0;
       rows /= 2) {
    Index left = remainder % (2 * rows);
    b.when(b.lessOrEqual(rows, left),
           [&] { emitRegisterTile(tile, product.tokens.end - left, rows); });
  }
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
  if (!isStaged())
    return weights.at(features.begin + tiling.getPrefetch(), unit)
        .spaced(spacing);
  Value isLast = b.equal(features.end, input.features);
  Index nextFeature = b.select(isLast, 0, features.end);
  return weights.at(nextFeature,
                    b.select(isLast, unit + geometry.getTileUnits(), unit));
}

WeightTile MultiplyEmitter::openTile(Interval features, Index unit) {
  int64_t depth = tiling.getDepth(), tileUnits = geometry.getTileUnits();
  int64_t step =
      isStaged() ? weights.getPanelStep() : geometry.getStepFeatures();

  // Static sizes that have no edge get no code for one.
  bool hasUnitEdge = (units % geometry.getUnitQuantum()).getConstant() != 0;
  bool hasFeatureEdge = (input.features % step).getConstant() != 0;
  Index validUnits =
      hasUnitEdge ? min(ceilDiv(units - unit, spacing), tileUnits) : tileUnits;
  WeightView view = weights.at(features.begin, unit).spaced(spacing);
  if (hasUnitEdge || hasFeatureEdge || !view.hasVectorLoads())
    view = view.padTile(features.size(), validUnits, depth, tileUnits, step,
                        padded);

  // Past the last panel, the last is read again and its sums are ignored.
  auto getVector = [&](Index first) {
    if (view.getOrder() == Order::Panels)
      first = min(first, (validUnits - 1) / dot.lanes * dot.lanes);
    return view.at(0, first);
  };

  WeightTile tile{features, unit, {}, findTileAhead(features, unit)};
  WeightView panels(b, staged, depth, dot);
  if (isStaged())
    b.loop({0, tileUnits}, dot.lanes, [&](Index first) {
      getVector(first).storePanel(features.size(),
                                  panels.at(0, first).getOrigin());
    });
  for (int64_t first = 0; first < tileUnits; first += geometry.getVectorUnits())
    tile.vectors.push_back(isStaged() ? panels.at(0, first) : getVector(first));
  return tile;
}

void MultiplyEmitter::emitRegisterTile(const WeightTile &tile, Index token,
                                       int64_t rows) {
  int64_t vectors = tiling.getVectors(), step = geometry.getStepFeatures();
  Pointer firstInput = input.at(token, tile.features.begin);

  // Each register tile fetches its share of the tile ahead, so that memory and
  // arithmetic overlap however many tokens there are.
  Index tokens = product.tokens.size(), done = token - product.tokens.begin;
  Index firstAhead = 0, aheadPerStep = weights.getFeatureStride() * step;
  if (isStaged()) {
    tile.ahead.prefetchTile(tiling.getDepth(), geometry.getTileUnits(),
                            {done, done + rows}, tokens);
  } else if (weights.getOrder() != Order::InOut) {
    firstAhead = weights.getFeatureStride() * tiling.getDepth() * done / tokens;
    aheadPerStep = ceilDiv(aheadPerStep * rows, tokens);
  }

  KernelBuilder::Values sums(
      rows * vectors, b.zero(VectorType::get(dot.lanes, b.getF32Type())));
  Index steps = ceilDiv(tile.features.size(), step);
  sums = b.loop({0, steps}, 1, sums, [&](Index position, ValueRange before) {
    KernelBuilder::Values operands, after;
    for (auto [index, vector] : llvm::enumerate(tile.vectors)) {
      operands.push_back(
          vector.at(position * step, 0).loadOperand(dot.operandType));
      if (!isStaged() && tiling.getPrefetch() != 0)
        tile.ahead.at(0, index * geometry.getVectorUnits())
            .prefetchOperand(firstAhead + position * aheadPerStep);
    }
    if (prefetchesInput)
      b.prefetch(firstInput + (position * step + 2 * tiling.getDepth()) * rows);
    for (int64_t row : llvm::seq(rows)) {
      Value x =
          loadInput(firstInput + position * step + row * tiling.getDepth());
      for (Value operand : operands)
        after.push_back(accumulate(before[after.size()], operand, x));
    }
    return after;
  });

  for (int64_t row : llvm::seq(rows)) {
    ArrayRef<Value> rowSums = ArrayRef(sums).slice(row * vectors, vectors);
    Pointer to = getSums(token + row, tile.firstUnit);
    Value totals = geometry.isInner() ? b.sumLanes(rowSums) : Value();
    for (auto [index, sum] : llvm::enumerate(rowSums)) {
      if (totals)
        addToSums(b.shuffle(totals, totals, 1,
                            [lane = index](int64_t) { return lane; }),
                  to + spacing * index);
      else
        addToSums(sum, to + index * dot.lanes);
    }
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

/// The ISA's dot step.
Value MultiplyEmitter::accumulate(Value sum, Value weight, Value input) {
  if (dot.depth == 1)
    return vector::FMAOp::create(b, weight, input, sum);
  return x86vector::DotBF16Op::create(b, sum.getType(), sum, weight, input);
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
