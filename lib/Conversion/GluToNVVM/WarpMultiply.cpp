//===- WarpMultiply.cpp - A warp's share of a tile ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WarpMultiply.h"

#include "TileCopy.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

WarpMultiply::WarpMultiply(GpuBuilder &b, const GpuGeometry &geometry)
    : b(b), geometry(geometry), lane(b.lane()),
      tokens(geometry.tiling.getTokens() / geometry.getTokenWarps()),
      features(geometry.tiling.getDepth() / geometry.getFeatureWarps()) {
  Index warp = b.thread() / kWarpThreads;
  Index unitWarp = warp % geometry.getUnitWarps();
  warp = warp / geometry.getUnitWarps();
  firstToken = warp % geometry.getTokenWarps() * tokens;
  featureWarp = warp / geometry.getTokenWarps();
  firstFeature = featureWarp * features;

  for (auto [position, matrix] : llvm::enumerate(geometry.matrices)) {
    int64_t lines = matrix.lines / geometry.getUnitWarps();
    for (int64_t offset = 0; offset < lines; offset += kMmaColumns) {
      Index line = unitWarp * lines + offset;
      groups.push_back({matrix, line, line + position * matrix.lines});
    }
  }
}

Values WarpMultiply::accumulate(Index stage, ValueRange sums, Index wanted) {
  if (wanted.getConstant() == geometry.tiling.getTokens())
    return accumulateFirst(tokens, stage, sums);
  SmallVector<int64_t> counts;
  if (geometry.getTokenWarps() > 1)
    counts.push_back(0);
  for (int64_t count = kMmaTokens; count <= tokens; count *= 2)
    counts.push_back(count);
  return b.chooseLeast(counts, wanted - firstToken, [&](int64_t count) {
    return count ? accumulateFirst(count, stage, sums) : Values(sums);
  });
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

namespace {
class MmaMultiply final : public WarpMultiply {
public:
  MmaMultiply(GpuBuilder &b, const GpuGeometry &geometry)
      : WarpMultiply(b, geometry) {}

  SmallVector<Place> getPlaces() override;

private:
  Values accumulateFirst(int64_t count, Index stage, ValueRange sums) override;

  /// Fragments are made of squares with this side.
  static constexpr int64_t kSide = 8;

  Values loadSquares(const SharedTile &tile, Index stage, Index line,
                     Index feature, int64_t count);
  Values multiply(ValueRange weights, ValueRange input, ValueRange sums);
};
} // namespace

SmallVector<WarpMultiply::Place> MmaMultiply::getPlaces() {
  Index ownColumn = lane / 4, ownToken = firstToken + lane % 4 * 2;
  SmallVector<Place> places;
  for (const ColumnGroup &group : groups)
    for (int64_t token = 0; token < tokens; token += kMmaTokens)
      for (int64_t sum : llvm::seq(4))
        places.push_back({ownToken + (token + sum % 2),
                          group.column + ownColumn + sum / 2 * kSide});
  return places;
}

/// Each eight lanes give the corner of one square, and so its rows.
Values MmaMultiply::loadSquares(const SharedTile &tile, Index stage, Index line,
                                Index feature, int64_t count) {
  Index corner = locate(tile, stage, line, feature);
  Value row = b.shared(corner + lane % kSide * tile.getPitch());
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(count, b.getI32Type()));
  Values registers = b.unpack(NVVM::LdMatrixOp::create(
      b, type, row, count,
      tile.isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      b.getAttr<NVVM::LdStMatrixShapeAttr>(kSide, kSide),
      NVVM::LdStMatrixEltType::B16));
  // NVVM takes pairs of bf16 as integers, and pairs of f16 as vectors.
  if (tile.elementType.isF16())
    for (Value &pair : registers)
      pair = LLVM::BitcastOp::create(b, VectorType::get(2, tile.elementType),
                                     pair);
  return registers;
}

Values MmaMultiply::multiply(ValueRange weights, ValueRange input,
                             ValueRange sums) {
  auto type = geometry.input.elementType.isF16() ? NVVM::MMATypes::f16
                                                 : NVVM::MMATypes::bf16;
  auto result = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(sums.getTypes()));
  return b.unpack(NVVM::MmaOp::create(
      b, result, weights, input, sums, {kMmaColumns, kMmaTokens, kMmaDepth},
      /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
      std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

Values MmaMultiply::accumulateFirst(int64_t count, Index stage,
                                    ValueRange initial) {
  Values sums(initial);
  // Squares count along the columns first in weights, and along the features
  // first in tokens.
  Index minor = lane / kSide % 2 * kSide, major = lane / (2 * kSide) * kSide;
  int64_t tokensPerLoad = std::min(count, 2 * kMmaTokens);

  for (int64_t offset = 0; offset < features; offset += kMmaDepth) {
    Index feature = firstFeature + offset;
    Values input;
    for (int64_t token = 0; token < count; token += tokensPerLoad) {
      Index line = firstToken + major % tokensPerLoad + token;
      llvm::append_range(input, loadSquares(geometry.input, stage, line,
                                            feature + minor,
                                            2 * tokensPerLoad / kMmaTokens));
    }

    for (auto [position, group] : llvm::enumerate(groups)) {
      auto rest = MutableArrayRef(sums).drop_front(position * sums.size() /
                                                   groups.size());
      Index line = group.line + minor;
      Values weights =
          loadSquares(group.matrix, stage, line, feature + major, 4);
      for (ArrayRef<Value> pairs = input; !pairs.empty();
           pairs = pairs.drop_front(2), rest = rest.drop_front(4))
        llvm::copy(multiply(weights, pairs.take_front(2), rest.take_front(4)),
                   rest.begin());
    }
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// FMA
//===----------------------------------------------------------------------===//

namespace {
/// Four lanes share a group of columns, and eight share each eight tokens.
class FmaMultiply final : public WarpMultiply {
public:
  FmaMultiply(GpuBuilder &b, const GpuGeometry &geometry)
      : WarpMultiply(b, geometry) {}

  SmallVector<Place> getPlaces() override;

private:
  Values accumulateFirst(int64_t count, Index stage, ValueRange sums) override;

  /// A thread's columns in a group, and the elements of one load.
  static constexpr int64_t kRun = 4;

  Index getOwnToken(int64_t offset) {
    return firstToken + lane / kRun + offset;
  }
  Index getOwnLine(const ColumnGroup &group, int64_t position);
  Values loadRun(const SharedTile &tile, Index stage, Index line,
                 Index feature);
  Values multiplyRun(int64_t count, Index stage, Index feature,
                     ValueRange sums);
};
} // namespace

/// Neighbours where a load runs along the columns. Otherwise lanes take
/// neighbouring rows, which lie in different banks.
Index FmaMultiply::getOwnLine(const ColumnGroup &group, int64_t position) {
  return group.matrix.isTransposed ? lane % kRun * kRun + position
                                   : lane % kRun + position * kRun;
}

SmallVector<WarpMultiply::Place> FmaMultiply::getPlaces() {
  SmallVector<Place> places;
  for (const ColumnGroup &group : groups)
    for (int64_t position : llvm::seq(kRun))
      for (int64_t token = 0; token < tokens; token += kMmaTokens)
        places.push_back(
            {getOwnToken(token), group.column + getOwnLine(group, position)});
  return places;
}

Values FmaMultiply::loadRun(const SharedTile &tile, Index stage, Index line,
                            Index feature) {
  Value run = b.toF32(b.load(b.shared(locate(tile, stage, line, feature)),
                             VectorType::get(kRun, tile.elementType)));
  Values elements;
  for (int64_t position : llvm::seq(kRun))
    elements.push_back(LLVM::ExtractElementOp::create(b, run, b.i32(position)));
  return elements;
}

Values FmaMultiply::multiplyRun(int64_t count, Index stage, Index feature,
                                ValueRange initial) {
  SmallVector<Values> input;
  for (int64_t token = 0; token < count; token += kMmaTokens)
    input.push_back(
        loadRun(geometry.input, stage, getOwnToken(token), feature));

  Values sums;
  for (const ColumnGroup &group : groups) {
    bool isTransposed = group.matrix.isTransposed;
    SmallVector<Values> square;
    for (int64_t row : llvm::seq(kRun)) {
      Index line = group.line + getOwnLine(group, isTransposed ? 0 : row);
      square.push_back(loadRun(group.matrix, stage, line,
                               feature + (isTransposed ? row : 0)));
    }
    for (int64_t column : llvm::seq(kRun)) {
      for (const Values &token : input) {
        Value sum = initial[sums.size()];
        for (int64_t k : llvm::seq(kRun))
          sum = math::FmaOp::create(
              b, token[k], isTransposed ? square[k][column] : square[column][k],
              sum);
        sums.push_back(sum);
      }
      llvm::append_range(
          sums, initial.slice(sums.size(), (tokens - count) / kMmaTokens));
    }
  }
  return sums;
}

Values FmaMultiply::accumulateFirst(int64_t count, Index stage,
                                    ValueRange sums) {
  return b.rolledLoop(
      {0, features}, kRun, sums, [&](Index offset, ValueRange sums) {
        return multiplyRun(count, stage, firstFeature + offset, sums);
      });
}

std::unique_ptr<WarpMultiply>
WarpMultiply::create(GpuBuilder &b, const GpuGeometry &geometry) {
  if (geometry.operands.fitTensorCores())
    return std::make_unique<MmaMultiply>(b, geometry);
  return std::make_unique<FmaMultiply>(b, geometry);
}
