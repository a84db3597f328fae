//===- GluToGpu.cpp - From glu ops to GPU kernels -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/KernelCalls.h"
#include "../Common/SizeChecks.h"
#include "CombiningKernel.h"
#include "GroupingKernel.h"
#include "TileCopy.h"
#include "WarpKernel.h"
#include "WgmmaKernel.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUTOGPUPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

namespace {
/// What the kernels of a block pass on. Each is null unless it is needed.
struct Scratch {
  /// What each projection writes, unless that is the op's result.
  SmallVector<Pointer, 2> rows;
  Pointer grouping;
  Pointer sums, counters;
};

/// Emits the host's side of a block: it picks a schedule by the number of
/// tokens, and launches one kernel for each projection. A mixture has one more
/// before them, and one after.
class BlockLauncher {
public:
  BlockLauncher(GpuBuilder &b, BlockOpInterface op)
      : b(b), op(op), operands(GpuOperands::get(op)),
        schedules(op.getSchedules<GpuScheduleAttr>()),
        tokens(countTokens(b, op.getInput())) {}

  SmallVector<Value> allocateScratch();
  void emit(ValueRange buffers, KernelModule &kernels);

private:
  Index getUnits(const GpuOperands &stage) {
    return b.index(stage.projection.weights.front().getUnits(b, b.getLoc()));
  }
  /// Rows in scratch memory start at multiples of 128 bytes.
  Index getPitch(const GpuOperands &stage) {
    return roundUp(getUnits(stage), kSwizzleElements);
  }
  /// The down projection's tiling that may split its tiles.
  static GpuTilingAttr getSplittable(GpuScheduleAttr schedule) {
    GpuTilingAttr tiling = schedule.getTilings().back();
    return tiling.getFallback() ? tiling.getFallback() : tiling;
  }
  /// Null unless the op is a mixture.
  std::unique_ptr<Grouping> getGrouping(GpuScheduleAttr schedule,
                                        Index tokens) {
    return op.getRouting() ? std::make_unique<Grouping>(b, op, tokens, schedule)
                           : nullptr;
  }

  /// Gets each buffer from `provide`, which takes its size and type.
  Scratch layOutScratch(function_ref<Pointer(Index, Type)> provide);
  void launchProduct(const Product &product, GpuTilingAttr tiling,
                     KernelModule &kernels);
  void emitSchedule(GpuScheduleAttr schedule, const Scratch &scratch,
                    KernelModule &kernels);

  GpuBuilder &b;
  BlockOpInterface op;
  SmallVector<GpuOperands, 2> operands;
  SmallVector<GpuScheduleAttr> schedules;
  Index tokens;
};
} // namespace

Scratch
BlockLauncher::layOutScratch(function_ref<Pointer(Index, Type)> provide) {
  bool isMixture = op.getRouting().has_value(), isSplit = false;
  Index rows =
      isMixture ? getGrouping(schedules.back(), tokens)->getMostRows() : tokens;
  Index words = 0, tiles = 0, sums = 0;
  for (GpuScheduleAttr schedule : schedules) {
    Index most = schedule.getUpTo() ? min(tokens, *schedule.getUpTo()) : tokens;
    std::unique_ptr<Grouping> grouping = getGrouping(schedule, most);
    if (grouping)
      words = max(words, grouping->getWords());
    GpuTilingAttr tiling = getSplittable(schedule);
    if (tiling.getSplit() == 1)
      continue;
    isSplit = true;
    Index count =
        TileGrid(most, getUnits(operands.back()), tiling, grouping.get())
            .size();
    tiles = max(tiles, count);
    sums = max(sums, count * (tiling.getSplit() * tiling.getTokens() *
                              tiling.getUnits()));
  }

  Scratch scratch;
  for (const GpuOperands &stage : ArrayRef(operands).drop_back(!isMixture))
    scratch.rows.push_back(provide(rows * getPitch(stage),
                                   stage.projection.getYielded().getType()));
  if (isMixture)
    scratch.grouping = provide(words, b.getI32Type());
  if (isSplit) {
    scratch.sums = provide(sums, b.getF32Type());
    scratch.counters = provide(tiles, b.getI32Type());
  }
  return scratch;
}

SmallVector<Value> BlockLauncher::allocateScratch() {
  SmallVector<Value> buffers;
  layOutScratch([&](Index size, Type element) {
    buffers.push_back(memref::AllocOp::create(
        b, MemRefType::get(ShapedType::kDynamic, element), b.value(size)));
    return Pointer{buffers.back(), 0};
  });
  return buffers;
}

void BlockLauncher::launchProduct(const Product &product, GpuTilingAttr tiling,
                                  KernelModule &kernels) {
  if (tiling.getForm() == GpuForm::Warps)
    return launchWarpKernel(b, kernels, product, tiling);
  b.when(
      fitsTma(b, product, tiling),
      [&] { launchWgmmaKernel(b, kernels, product, tiling); },
      [&] { launchWarpKernel(b, kernels, product, tiling.getFallback()); });
}

void BlockLauncher::emitSchedule(GpuScheduleAttr schedule,
                                 const Scratch &scratch,
                                 KernelModule &kernels) {
  std::unique_ptr<Grouping> grouping = getGrouping(schedule, tokens);
  Index rows = grouping ? grouping->getMostRows() : tokens;
  SmallVector<Matrix, 4> chain{
      Matrix::ofTokens(b, {op.getInput(), Extent::PerElement})};
  for (auto [origin, stage] : llvm::zip_first(scratch.rows, operands))
    chain.push_back({origin, Axis::strided(rows, getPitch(stage)),
                     Axis::strided(getUnits(stage), 1)});
  chain.push_back(Matrix::ofTokens(b, {op.getInit(), Extent::PerElement}));

  Rendezvous rendezvous;
  if (GpuTilingAttr tiling = getSplittable(schedule); tiling.getSplit() > 1)
    rendezvous = {
        scratch.sums, scratch.counters,
        TileGrid(tokens, getUnits(operands.back()), tiling, grouping.get())
            .size()};
  auto launchProducts = [&] {
    for (size_t stage : llvm::seq(operands.size())) {
      Product product(b, operands[stage], chain[stage], chain[stage + 1]);
      product.rendezvous = rendezvous;
      product.grouping = grouping.get();
      launchProduct(product, schedule.getTilings()[stage], kernels);
    }
  };
  if (!grouping)
    return launchProducts();

  grouping->memory = scratch.grouping;
  emitCheck(b, op, b.lessOrEqual(rows, INT32_MAX),
            "a GPU takes fewer than 2^31 choices of experts");
  b.when(b.less(0, grouping->choices), [&] {
    launchGroupingKernel(b, kernels, *grouping);
    b.when(b.less(0, grouping->experts), launchProducts);
  });
  launchCombiningKernel(b, kernels, *grouping, chain[operands.size()],
                        chain.back());
}

void BlockLauncher::emit(ValueRange buffers, KernelModule &kernels) {
  size_t taken = 0;
  Scratch scratch =
      layOutScratch([&](Index, Type) { return Pointer{buffers[taken++], 0}; });
  b.when(b.less(0, tokens), [&] {
    emitDispatch(b, tokens, ArrayRef(schedules), [&](GpuScheduleAttr schedule) {
      emitSchedule(schedule, scratch, kernels);
    });
  });
}

static LogicalResult verifyPack(PackOp op) {
  if (op.getSourceLayout().getQuantization())
    return op.emitOpError("makes quantized panels, which are for CPUs");
  if (op.getSourceLayout().isCompact() || op.getCompact())
    return op.emitOpError() << (op.getCompact() ? "makes" : "reads")
                            << " compact panels, which are for CPUs";
  return success();
}

static void emitPack(GpuBuilder &b, PackOp op, KernelModule &kernels) {
  Matrix from = Matrix::ofWeight(b, op.getSourceWeight());
  Matrix to = Matrix::ofWeight(b, op.getPackedWeight());
  ArrayRef<int64_t> panels = op.getInit().getType().getShape().take_back(4);
  int64_t units = panels[0] * panels[2], features = panels[1] * panels[3];
  kernels.launchForEach(
      b, "pack", op.getInit().getType().getNumElements(), [&](Index position) {
        Index row = position / features, feature = position % features;
        Index expert = row / units, unit = row % units;
        Value element = loadOrZero(b, from.select(expert), unit, feature);
        b.store(element, to.select(expert).at(unit, feature));
      });
}

namespace {
struct GluToGpuPass final : glu::impl::GluToGpuPassBase<GluToGpuPass> {
  using Base::Base;

  void runOnOperation() override;
};
} // namespace

void GluToGpuPass::runOnOperation() {
  ModuleOp module = getOperation();
  FailureOr<GpuTarget> gpu = GpuTarget::lookup(target, module.getLoc());
  if (failed(gpu) || failed(KernelModule::verifyHost(module, *gpu)))
    return signalPassFailure();

  auto verify = [&](Operation *op) {
    if (auto block = dyn_cast<BlockOpInterface>(op))
      return verifySchedules(block, *gpu);
    return verifyPack(cast<PackOp>(op));
  };
  auto allocateScratch = [](BlockOpInterface op) {
    GpuBuilder b(op);
    return BlockLauncher(b, op).allocateScratch();
  };
  Outliner outliner(module);
  auto outlined = outlineGluOps(module, outliner, {verify, allocateScratch});
  if (failed(outlined))
    return signalPassFailure();

  KernelModule kernels(module, *gpu);
  for (auto [op, scratch] : *outlined) {
    GpuBuilder b(op);
    if (auto pack = dyn_cast<PackOp>(op))
      emitPack(b, pack, kernels);
    else
      BlockLauncher(b, cast<BlockOpInterface>(op)).emit(scratch, kernels);
    op->erase();
  }
}
