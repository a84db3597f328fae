//===- WarpKernel.cpp - The kernel of the warps form ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WarpKernel.h"

#include "TileCopy.h"
#include "TileDecoder.h"
#include "WarpMultiply.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

namespace {
class WarpKernel {
public:
  WarpKernel(GpuBuilder &b, const KernelModule &kernels, const Product &product,
             const GpuGeometry &geometry, const TileGrid &grid);

  void emit();

private:
  /// Returns the sum at a token and a column of the tile.
  using SumReader = function_ref<Value(Index, Index)>;

  Index getStage(Index step) const {
    return step % tiling.getStages() * geometry.getStageBytes();
  }
  void startCopies(ArrayRef<TileCopy> copies, Index step);
  Values multiply(WarpMultiply &warp);

  Value getSumAddress(Index featureWarp, Index token, Index column);
  Value add(int64_t count, function_ref<Value(int64_t)> getTerm);
  Value addWarps(Index token, Index column);
  Pointer getPublishedSum(Index part, Index token, Index column) const;
  Value publish();
  void finish(SumReader getSum);

  GpuBuilder &b;
  const KernelModule &kernels;
  const Product &product;
  const GpuGeometry &geometry;
  GpuTilingAttr tiling;
  int64_t threads;
  Index tileNumber, part;
  Tile tile;
  /// The tokens that the tile really has.
  Index tokens;
  Interval steps;
};
} // namespace

WarpKernel::WarpKernel(GpuBuilder &b, const KernelModule &kernels,
                       const Product &product, const GpuGeometry &geometry,
                       const TileGrid &grid)
    : b(b), kernels(kernels), product(product), geometry(geometry),
      tiling(geometry.tiling), threads(geometry.getThreads()),
      tileNumber(b.block() / tiling.getSplit()),
      part(b.block() % tiling.getSplit()), tile(grid.locate(b, tileNumber)),
      tokens(min(tile.tokenEnd - tile.token, tiling.getTokens())),
      steps(
          Interval{0, ceilDiv(product.getFeatures(), tiling.getDepth())}.split(
              part, tiling.getSplit())) {}

//===----------------------------------------------------------------------===//
// The pipeline
//===----------------------------------------------------------------------===//

void WarpKernel::startCopies(ArrayRef<TileCopy> copies, Index step) {
  b.when(b.less(step, steps.end), [&] {
    Index stage = getStage(step);
    for (const TileCopy &copy : copies)
      copy.start(b, step * copy.tile.depth, stage);
  });
}

Values WarpKernel::multiply(WarpMultiply &warp) {
  SmallVector<TileCopy, 3> copies;
  for (auto [matrix, shared] :
       llvm::zip_equal(product.matrices, geometry.stored))
    copies.emplace_back(b, matrix.select(tile.expert), shared,
                        tile.unit * geometry.getColumnStep(), threads);
  copies.emplace_back(b, product.getInput(b, tile), geometry.input, tile.token,
                      threads);

  // The kernel before this writes no weights and no grouping, and has waited
  // for all that might.
  int64_t ahead = tiling.getStages() - 1;
  Interval firstSteps{steps.begin, steps.begin + ahead};
  ArrayRef<TileCopy> waiting = copies;
  if (product.operands.followsKernel) {
    b.rolledLoop(firstSteps, 1,
                 [&](Index step) { startCopies(waiting.drop_back(), step); });
    waiting = waiting.take_back();
    kernels.awaitEarlierKernels(b);
  }
  b.rolledLoop(firstSteps, 1, [&](Index step) {
    startCopies(waiting, step);
    NVVM::CpAsyncCommitGroupOp::create(b);
  });

  SmallVector<TileDecoder, 2> decoders;
  for (auto [position, matrix] : llvm::enumerate(geometry.matrices))
    if (matrix.isDecoded &&
        product.operands.getMatrices()[position].getStaticUnits() != 0)
      decoders.emplace_back(
          b, geometry, position,
          llvm::map_to_vector<0>(
              product.factors[position],
              [&](const Matrix &factor) { return factor.select(tile.expert); }),
          tile.unit);

  Values zeros(geometry.getAccumulators(), b.zero(b.getF32Type()));
  return b.rolledLoop(steps, 1, zeros, [&](Index step, ValueRange sums) {
    for (TileDecoder &decoder : decoders)
      decoder.loadFactors(step * tiling.getDepth());
    // Past the barrier, this stage is whole and nobody reads the one before.
    NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
    b.syncBlock();
    startCopies(copies, step + ahead);
    NVVM::CpAsyncCommitGroupOp::create(b);
    for (TileDecoder &decoder : decoders)
      decoder.decode(getStage(step));
    if (!decoders.empty())
      b.syncBlock();
    return warp.accumulate(getStage(step), sums,
                           product.grouping ? tokens : tiling.getTokens());
  });
}

//===----------------------------------------------------------------------===//
// From sums to results
//===----------------------------------------------------------------------===//

Value WarpKernel::getSumAddress(Index featureWarp, Index token, Index column) {
  Index row = featureWarp * tiling.getTokens() + token;
  return b.shared((row * geometry.getSumPitch() + column) * sizeof(float));
}

Value WarpKernel::add(int64_t count, function_ref<Value(int64_t)> getTerm) {
  Value sum = getTerm(0);
  for (int64_t term : llvm::seq<int64_t>(1, count))
    sum = arith::AddFOp::create(b, sum, getTerm(term));
  return sum;
}

Value WarpKernel::addWarps(Index token, Index column) {
  return add(geometry.getFeatureWarps(), [&](int64_t warp) {
    return b.load(getSumAddress(warp, token, column), b.getF32Type());
  });
}

Pointer WarpKernel::getPublishedSum(Index part, Index token,
                                    Index column) const {
  Index row =
      (tileNumber * tiling.getSplit() + part) * tiling.getTokens() + token;
  return product.rendezvous.sums + (row * geometry.getColumns() + column);
}

/// Writes this part's sums to global memory. Returns whether it was the last.
Value WarpKernel::publish() {
  int64_t columns = geometry.getColumns();
  b.rolledLoop({b.thread(), tokens * columns}, threads, [&](Index position) {
    Index token = position / columns, column = position % columns;
    Value sum = addWarps(token, column);
    b.store(sum, getPublishedSum(part, token, column));
  });

  // The barriers extend one thread's fences to the whole block. LLVM would drop
  // an ordering that stood on the atomic itself.
  b.syncBlock();
  Value arrivals = b.shared(0);
  b.when(b.equal(b.thread(), 0), [&] {
    Value counter = b.global(product.rendezvous.counters + tileNumber);
    NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
    b.store(LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, counter,
                                      b.i32(1), LLVM::AtomicOrdering::monotonic,
                                      "device"),
            arrivals);
    NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
  });
  b.syncBlock();
  Value earlier = b.load(arrivals, b.getI32Type());
  return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, earlier,
                               b.i32(tiling.getSplit() - 1));
}

void WarpKernel::finish(SumReader getSum) {
  // A batch loads all that it needs before it stores, so the loads overlap.
  constexpr int64_t kMaxBatch = 4;
  int64_t units = tiling.getUnits();
  int64_t batch =
      std::clamp<int64_t>(tiling.getTokens() * units / threads, 1, kMaxBatch);
  Index end = tokens * units;

  b.rolledLoop({b.thread(), end}, batch * threads, [&](Index first) {
    SmallVector<std::tuple<Value, Index, Index>> results;
    for (int64_t member : llvm::seq(batch)) {
      Index position = first + member * threads;
      Index token = position / units, unit = position % units;
      Values sums;
      for (size_t weight :
           llvm::seq(product.operands.projection.weights.size()))
        sums.push_back(getSum(min(token, tokens - 1),
                              unit * geometry.getColumnStep() +
                                  geometry.getFirstColumn(weight)));
      token = tile.token + token;
      unit = tile.unit + unit;
      Product::Row row = product.describe(b, tile, token);
      results.emplace_back(product.finish(b, row, unit, sums), token, unit);
    }
    for (auto [result, token, unit] : results) {
      Value hasToken = b.less(token, tile.tokenEnd);
      b.when(b.both(hasToken, b.less(unit, product.getUnits())),
             [&, result = result, to = product.output.at(token, unit)] {
               b.store(result, to);
             });
    }
  });
}

void WarpKernel::emit() {
  std::unique_ptr<WarpMultiply> warp = WarpMultiply::create(b, geometry);
  Values sums = multiply(*warp);

  // Every copy has been waited for, so the ring is free once all have read it.
  b.syncBlock();
  for (auto [sum, place] : llvm::zip_equal(sums, warp->getPlaces()))
    b.store(sum,
            getSumAddress(warp->getFeatureWarp(), place.token, place.column));
  b.syncBlock();

  b.when(b.less(0, product.getUnits()), [&] {
    if (tiling.getSplit() == 1)
      return finish(
          [&](Index token, Index column) { return addWarps(token, column); });
    b.when(publish(), [&] {
      finish([&](Index token, Index column) {
        return add(tiling.getSplit(), [&](int64_t part) {
          return b.load(getPublishedSum(part, token, column));
        });
      });
    });
  });
}

void glu::launchWarpKernel(GpuBuilder &b, KernelModule &kernels,
                           const Product &product, GpuTilingAttr tiling) {
  GpuGeometry geometry(tiling, product.operands);
  TileGrid most = product.getGrid(tiling);
  Launch launch{product.operands.followsKernel ? "down_warps" : "up_warps",
                most.size() * tiling.getSplit(), geometry.getThreads(),
                geometry.getSharedBytes()};
  kernels.launch(b, launch, [&] {
    if (!product.operands.followsKernel) {
      kernels.awaitEarlierKernels(b);
      product.resetCounters(b, geometry.getThreads());
    }
    TileGrid grid = most.resolve(b);
    auto run = [&] { WarpKernel(b, kernels, product, geometry, grid).emit(); };
    if (!product.grouping)
      return run();
    // Were no block to wait, the next kernel could overlap the last.
    Index blocks = grid.size() * tiling.getSplit();
    b.when(b.less(b.block(), blocks), run,
           [&] { kernels.awaitEarlierKernels(b); });
  });
}
