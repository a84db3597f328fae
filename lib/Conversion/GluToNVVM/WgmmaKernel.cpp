//===- WgmmaKernel.cpp - The kernel of Hopper's two forms -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WgmmaKernel.h"

#include "TileCopy.h"
#include "Tma.h"
#include "WarpgroupMultiply.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

constexpr int64_t kGroupWarps = kWarpgroupThreads / kWarpThreads;
/// Each thread starts with a third of what the three warpgroups end up with.
constexpr unsigned kInitialRegisters = 168;
constexpr unsigned kLoadingRegisters = 40, kGatheringRegisters = 56;
/// Lane 0's two tokens among the 16 of its warp.
constexpr std::array<int64_t, 2> kLaneTokens{0, 8};

/// The matrix with the rows that it has in memory.
static Matrix getAsStored(const Matrix &matrix, const SharedTile &tile) {
  return tile.isTransposed ? matrix.transposed() : matrix;
}

Value glu::fitsTma(GpuBuilder &b, const Product &product,
                   GpuTilingAttr tiling) {
  GpuGeometry geometry(tiling, product.operands);
  Value fits = TensorMap::accepts(b, product.input);
  for (auto [matrix, tile] :
       llvm::zip_equal(product.matrices, geometry.matrices))
    fits = b.both(fits, TensorMap::accepts(b, getAsStored(matrix, tile)));
  return b.both(fits, TensorMap::accepts(b, product.output));
}

namespace {
class WgmmaKernel {
public:
  /// Emits what the host must do first.
  WgmmaKernel(GpuBuilder &b, KernelModule &kernels, const Product &product,
              GpuTilingAttr tiling);

  void launch();

private:
  bool isPingPong() const { return tiling.getForm() == GpuForm::PingPong; }
  /// The columns of a tile that one load of weights brings.
  int64_t getBoxLines() const;
  Index getRank() { return b.block() % tiling.getCluster(); }

  void inOneThread(function_ref<void()> body) {
    b.when(b.equal(warp, 0), [&] { b.when(b.electLane(), body); });
  }

  /// One of the tiles of this block.
  struct Turn {
    Tile tile;
    /// The positions of its steps in the ring.
    Interval positions;
    Value isFirst, isLast;
  };
  void forEachTurn(Index first, int64_t step,
                   function_ref<void(const Turn &)> body);

  void emit();
  void loadByTma(const Turn &turn, Index position);
  void produce(const Turn &turn);
  Values multiply(const Turn &turn, Index consumer, Index firstToken,
                  int64_t tokens);
  void consume(const Turn &turn, Index consumer);
  void storeBox(Index firstToken, Index firstUnit, ArrayRef<Product::Row> rows,
                Index box, bool alternates,
                function_ref<Values(int64_t, int64_t)> getSums);

  GpuBuilder &b;
  KernelModule &kernels;
  const Product &product;
  GpuTilingAttr tiling;
  GpuGeometry geometry;
  TileGrid grid;
  StageRing ring;
  /// None if the input is gathered.
  std::optional<TensorMap> input;
  TensorMap output;
  SmallVector<TensorMap, 2> matrices;
  /// The units in a row of a box of results.
  int64_t boxUnits;
  Index warp;
};
} // namespace

WgmmaKernel::WgmmaKernel(GpuBuilder &b, KernelModule &kernels,
                         const Product &product, GpuTilingAttr tiling)
    : b(b), kernels(kernels), product(product), tiling(tiling),
      geometry(tiling, product.operands), grid(product.getGrid(tiling)),
      ring(b, geometry, product.gathers()),
      output(b, kernels.getHost(), product.output,
             GpuGeometry::kResultBoxTokens),
      boxUnits(kSwizzleBytes / getBytes(product.output.getElementType())) {
  if (!product.gathers())
    input.emplace(b, kernels.getHost(), product.input, tiling.getTokens());
  for (auto [matrix, tile] :
       llvm::zip_equal(product.matrices, geometry.matrices))
    matrices.emplace_back(b, kernels.getHost(), getAsStored(matrix, tile),
                          tile.isTransposed ? tile.depth : getBoxLines());
}

int64_t WgmmaKernel::getBoxLines() const {
  const SharedTile &matrix = geometry.matrices.front();
  if (matrix.isTransposed)
    return kSwizzleElements;
  return std::min(matrix.lines, geometry.getColumns() / tiling.getCluster());
}

/// Clusters take tiles in turn. Visits every `step`-th of this one's.
void WgmmaKernel::forEachTurn(Index first, int64_t step,
                              function_ref<void(const Turn &)> body) {
  Index cluster = b.block() / tiling.getCluster();
  Index clusters = b.blocks() / tiling.getCluster();
  Index turns = ceilDiv(grid.size() - cluster, clusters);
  Index steps = ceilDiv(product.getFeatures(), tiling.getDepth());
  b.rolledLoop({first, turns}, step, [&](Index turn) {
    Tile tile = grid.locate(b, cluster + turn * clusters);
    tile.token = tile.token + getRank() * tiling.getTokens();
    Index begin = turn * steps;
    body({tile,
          {begin, begin + steps},
          b.equal(turn, 0),
          b.equal(turn + 1, turns)});
  });
}

void WgmmaKernel::loadByTma(const Turn &turn, Index position) {
  int64_t cluster = tiling.getCluster();
  Index firstLine = turn.tile.unit * geometry.getColumnStep();
  Index feature = (position - turn.positions.begin) * tiling.getDepth();
  Index stage = ring.getOffset(position);
  Value full = ring.expectLoads(position);
  if (input)
    input->load(b, /*matrix=*/0, turn.tile.token, feature, stage, full);

  int64_t boxes = 0;
  for (size_t i : llvm::seq(matrices.size())) {
    const SharedTile &tile = geometry.matrices[i];
    for (int64_t line = 0; line < tile.lines; line += getBoxLines()) {
      Index row = firstLine + line, column = feature;
      if (tile.isTransposed)
        std::swap(row, column);
      b.when(b.equal(getRank(), boxes++ % cluster), [&] {
        matrices[i].load(b, turn.tile.expert, row, column,
                         stage + (tile.offset + line * kSwizzleBytes), full,
                         cluster);
      });
    }
  }
}

/// By the whole warpgroup if it gathers, and otherwise by one thread.
void WgmmaKernel::produce(const Turn &turn) {
  std::optional<TileCopy> gather;
  if (product.gathers())
    gather.emplace(b, product.getInput(b, turn.tile), geometry.input,
                   turn.tile.token, kWarpgroupThreads);
  b.rolledLoop(turn.positions, 1, [&](Index position) {
    ring.acquire(position);
    if (!gather)
      return loadByTma(turn, position);
    inOneThread([&] { loadByTma(turn, position); });
    Index feature = (position - turn.positions.begin) * tiling.getDepth();
    gather->startAligned(b, feature, ring.getOffset(position));
    ring.expectCopies(position);
  });
}

/// Finishes a box of a warp's results, through the box at `box` bytes. `rows`
/// are the lane's two. `getSums` takes lane 0's token and unit in the box.
void WgmmaKernel::storeBox(Index firstToken, Index firstUnit,
                           ArrayRef<Product::Row> rows, Index box,
                           bool alternates,
                           function_ref<Values(int64_t, int64_t)> getSums) {
  // Of each eight columns a lane has two: two units, or one unit's pair.
  int64_t run = 2 / geometry.getColumnStep();
  Type type = product.output.getElementType();
  Index ownToken = b.lane() / 4, ownUnit = b.lane() % 4 * run;

  SmallVector<std::pair<Value, Index>> runs;
  for (auto [token, described] : llvm::zip_equal(kLaneTokens, rows)) {
    for (int64_t unit = 0; unit < boxUnits; unit += 4 * run) {
      Index row = ownToken + token, column = ownUnit + unit;
      Values results;
      for (int64_t i : llvm::seq(run))
        results.push_back(product.finish(b, described, firstUnit + column + i,
                                         getSums(token, unit + i)));
      Value vector = b.toVector(results);
      runs.emplace_back(vector, locateSwizzled(row, column * getBytes(type)));
    }
  }

  b.when(b.electLane(), [&] {
    NVVM::CpAsyncBulkWaitGroupOp::create(b, /*group=*/alternates ? 1 : 0,
                                         /*read=*/b.getUnitAttr());
  });
  b.syncWarp();
  for (auto [results, offset] : runs)
    b.store(results, b.shared(box + offset));
  b.fenceForTma();
  b.syncWarp();
  b.when(b.electLane(), [&] { output.store(b, box, firstToken, firstUnit); });
}

/// Returns all sums of a thread, of which those past the warpgroup's first
/// `tokens` are zero.
Values WgmmaKernel::multiply(const Turn &turn, Index consumer, Index firstToken,
                             int64_t tokens) {
  WarpgroupMultiply multiply(b, geometry, firstToken);

  // Taking turns keeps the tensor cores with one group, and keeps the other
  // from waiting on a phase that is more than one ahead.
  Value bothGroups = b.i32(2 * kWarpgroupThreads);
  if (isPingPong())
    b.when(turn.isFirst, nullptr, [&] {
      NVVM::BarrierOp::create(b, Type(), b.i32(1 + consumer), bothGroups,
                              nullptr, Value());
    });
  Values accumulators =
      b.rolledLoop(turn.positions, 1, multiply.getZeros(tokens),
                   [&](Index position, ValueRange sums) {
                     ring.awaitData(position);
                     Values next =
                         multiply.start(ring.getOffset(position), sums);
                     multiply.awaitAllButLast();
                     b.when(b.less(turn.positions.begin, position),
                            [&] { ring.release(position - 1); });
                     return next;
                   });
  if (isPingPong())
    b.when(turn.isLast, nullptr, [&] {
      NVVM::BarrierArriveOp::create(b, b.i32(2 - consumer), bothGroups);
    });
  Values sums = multiply.awaitAll(accumulators);
  ring.release(turn.positions.end - 1);
  sums.resize(geometry.getAccumulators(), b.zero(b.getF32Type()));
  return sums;
}

void WgmmaKernel::consume(const Turn &turn, Index consumer) {
  const Tile &tile = turn.tile;
  int64_t groupTokens = geometry.getWarpgroupTokens(),
          parts = groupTokens / kWgmmaTokens;
  Index firstToken = isPingPong() ? 0 : consumer * groupTokens;
  Index groupToken = tile.token + firstToken;
  Index warpToken =
      groupToken + warp % kGroupWarps * GpuGeometry::kResultBoxTokens;
  SmallVector<Product::Row, 4> rows;
  for (int64_t part : llvm::seq(parts))
    for (int64_t token : kLaneTokens)
      rows.push_back(product.describe(
          b, tile, warpToken + b.lane() / 4 + (part * kWgmmaTokens + token)));

  // In a mixture, a warpgroup multiplies only as many tokens as it has.
  SmallVector<int64_t> counts;
  bool mayIdle = !isPingPong() || tiling.getCluster() > 1;
  for (int64_t part : llvm::seq_inclusive<int64_t>(mayIdle ? 0 : 1, parts))
    if (product.grouping || part == parts)
      counts.push_back(part * kWgmmaTokens);
  Values sums =
      b.chooseLeast(counts, tile.tokenEnd - groupToken, [&](int64_t tokens) {
        return multiply(turn, consumer, firstToken, tokens);
      });

  // A store reads one box while the other is filled, if tiles keep that order.
  int64_t surelyStored =
      (product.grouping ? 1 : parts) * tiling.getUnits() / boxUnits;
  bool alternates = surelyStored % 2 == 0;
  Index boxes = (warp - kGroupWarps) * (2 * GpuGeometry::kResultBoxBytes) +
                geometry.getRingBytes();
  int64_t stored = 0;
  for (int64_t part : llvm::seq(parts)) {
    ArrayRef<Value> partSums =
        ArrayRef(sums).drop_front(part * sums.size() / parts);
    Index boxToken = warpToken + part * kWgmmaTokens;
    auto storeBoxes = [&] {
      for (int64_t first = 0; first < tiling.getUnits(); first += boxUnits) {
        auto getSums = [&](int64_t token, int64_t unit) {
          Values perWeight;
          for (size_t weight :
               llvm::seq(product.operands.projection.weights.size()))
            perWeight.push_back(partSums[WarpgroupMultiply::getRegister(
                token, geometry.getFirstColumn(weight) +
                           (first + unit) * geometry.getColumnStep())]);
          return perWeight;
        };
        Index box = boxes + stored++ % 2 * GpuGeometry::kResultBoxBytes;
        storeBox(boxToken, tile.unit + first, ArrayRef(rows).slice(2 * part, 2),
                 box, alternates, getSums);
      }
    };
    // Past its own group, a box would overwrite the next.
    if (product.grouping)
      b.when(b.less(boxToken, tile.tokenEnd), storeBoxes);
    else
      storeBoxes();
  }
}

void WgmmaKernel::emit() {
  warp = b.warp();
  inOneThread([&] {
    if (input)
      input->prefetch(b);
    for (const TensorMap &map : matrices)
      map.prefetch(b);
  });
  ring.initialize(/*readers=*/kGroupWarps * (isPingPong() ? 1 : 2));
  kernels.awaitEarlierKernels(b);
  product.resetCounters(b, geometry.getThreads());
  grid = grid.resolve(b);

  unsigned producerRegisters =
      product.gathers() ? kGatheringRegisters : kLoadingRegisters;
  auto runProducer = [&] {
    NVVM::SetMaxRegisterOp::create(b, producerRegisters,
                                   NVVM::SetMaxRegisterAction::decrease);
    auto produceAll = [&] {
      forEachTurn(0, 1, [&](const Turn &turn) { produce(turn); });
    };
    if (!product.gathers())
      return inOneThread(produceAll);
    produceAll();
    NVVM::CpAsyncCommitGroupOp::create(b);
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
  };
  auto runConsumer = [&] {
    NVVM::SetMaxRegisterOp::create(
        b, (3 * kInitialRegisters - producerRegisters) / 2,
        NVVM::SetMaxRegisterAction::increase);
    Index consumer = warp / kGroupWarps - 1;
    forEachTurn(isPingPong() ? consumer : 0, isPingPong() ? 2 : 1,
                [&](const Turn &turn) { consume(turn, consumer); });
    NVVM::CpAsyncBulkWaitGroupOp::create(b, /*group=*/0, /*read=*/UnitAttr());
  };
  b.when(b.less(warp, kGroupWarps), runProducer, runConsumer);
  ring.close();
}

void WgmmaKernel::launch() {
  Launch launch{product.operands.followsKernel ? "down_wgmma" : "up_wgmma",
                grid.size() * tiling.getCluster(),
                geometry.getThreads(),
                geometry.getSharedBytes(),
                tiling.getCluster(),
                /*isPersistent=*/true};
  kernels.launch(b, launch, [&] { emit(); });
}

void glu::launchWgmmaKernel(GpuBuilder &b, KernelModule &kernels,
                            const Product &product, GpuTilingAttr tiling) {
  WgmmaKernel(b, kernels, product, tiling).launch();
}
