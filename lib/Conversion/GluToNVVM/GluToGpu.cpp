//===- GluToGpu.cpp - From glu ops to GPU kernels -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/KernelCalls.h"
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
/// Emits the host's side of a block: it picks a schedule by the number of
/// tokens, and launches one kernel for each projection.
class BlockLauncher {
public:
  BlockLauncher(GpuBuilder &b, BlockOpInterface op)
      : b(b), op(op), operands(GpuOperands::get(op)),
        schedules(op.getSchedules<GpuScheduleAttr>()),
        tokens(countTokens(b, op.getInput())) {}

  /// Nothing for one projection. Otherwise the hidden values, then the sums and
  /// counters of a rendezvous if a schedule needs one.
  SmallVector<Value> allocateScratch();

  void emit(ValueRange scratch, KernelModule &kernels);

private:
  Index getUnits(const GpuOperands &stage) {
    return b.index(stage.projection.weights.front().getUnits(b, b.getLoc()));
  }
  /// Rows of hidden values start at multiples of 128 bytes.
  Index getHiddenPitch() {
    return roundUp(getUnits(operands.front()), kSwizzleElements);
  }
  /// The down projection's tiling that may split its tiles.
  static GpuTilingAttr getSplittable(GpuScheduleAttr schedule) {
    GpuTilingAttr tiling = schedule.getTilings().back();
    return tiling.getFallback() ? tiling.getFallback() : tiling;
  }
  Index countSplitTiles(GpuTilingAttr tiling, Index tokens) {
    return TileGrid(tokens, getUnits(operands.back()), tiling).size();
  }

  void emitSchedule(GpuScheduleAttr schedule, MutableArrayRef<Product> products,
                    ValueRange scratch, KernelModule &kernels);

  GpuBuilder &b;
  BlockOpInterface op;
  SmallVector<GpuOperands, 2> operands;
  SmallVector<GpuScheduleAttr> schedules;
  Index tokens;
};
} // namespace

SmallVector<Value> BlockLauncher::allocateScratch() {
  if (operands.size() == 1)
    return {};
  SmallVector<Value> scratch;
  auto allocate = [&](Index rows, Index columns, Type element) {
    SmallVector<Value> sizes{b.value(rows), b.value(columns)};
    scratch.push_back(memref::AllocOp::create(
        b,
        MemRefType::get({ShapedType::kDynamic, ShapedType::kDynamic}, element),
        sizes));
  };
  allocate(tokens, getHiddenPitch(), operands.back().inputType);

  Index tiles = 0, sums = 0;
  for (GpuScheduleAttr schedule : schedules) {
    GpuTilingAttr tiling = getSplittable(schedule);
    if (tiling.getSplit() == 1)
      continue;
    Index count = countSplitTiles(
        tiling, schedule.getUpTo() ? min(tokens, *schedule.getUpTo()) : tokens);
    tiles = max(tiles, count);
    sums = max(sums, count * (tiling.getSplit() * tiling.getTokens() *
                              tiling.getUnits()));
  }
  if (tiles.getConstant() != 0) {
    allocate(1, sums, b.getF32Type());
    allocate(1, tiles, b.getI32Type());
  }
  return scratch;
}

void BlockLauncher::emitSchedule(GpuScheduleAttr schedule,
                                 MutableArrayRef<Product> products,
                                 ValueRange scratch, KernelModule &kernels) {
  Rendezvous rendezvous;
  if (GpuTilingAttr tiling = getSplittable(schedule); tiling.getSplit() > 1)
    rendezvous = {b.flatten(scratch[1]).origin, b.flatten(scratch[2]).origin,
                  countSplitTiles(tiling, tokens)};

  for (size_t stage : llvm::seq(products.size())) {
    Product &product = products[stage];
    product.rendezvous = rendezvous;
    GpuTilingAttr tiling = schedule.getTilings()[stage];
    if (tiling.getForm() == GpuForm::Warps)
      launchWarpKernel(b, kernels, product, tiling);
    else
      b.when(
          fitsTma(b, product, tiling),
          [&] { launchWgmmaKernel(b, kernels, product, tiling); },
          [&] { launchWarpKernel(b, kernels, product, tiling.getFallback()); });
  }
}

void BlockLauncher::emit(ValueRange scratch, KernelModule &kernels) {
  SmallVector<Matrix, 3> rows{
      Matrix::ofTokens(b, {op.getInput(), Extent::PerElement})};
  if (!scratch.empty())
    rows.push_back({b.flatten(scratch.front()).origin,
                    Axis::strided(tokens, getHiddenPitch()),
                    Axis::strided(getUnits(operands.front()), 1)});
  rows.push_back(Matrix::ofTokens(b, {op.getInit(), Extent::PerElement}));
  SmallVector<Product, 2> products;
  for (auto [position, stage] : llvm::enumerate(operands))
    products.emplace_back(b, stage, rows[position], rows[position + 1]);

  b.when(b.less(0, tokens), [&] {
    emitDispatch(b, tokens, ArrayRef(schedules), [&](GpuScheduleAttr schedule) {
      emitSchedule(schedule, products, scratch, kernels);
    });
  });
}

static void emitPack(GpuBuilder &b, PackOp op, KernelModule &kernels) {
  Matrix from = Matrix::ofWeight(b, op.getSourceWeight());
  Matrix to = Matrix::ofWeight(b, op.getPackedWeight());
  ShapedType panels = op.getInit().getType();
  Index features = panels.getDimSize(1) * panels.getDimSize(3);
  kernels.launchForEach(
      b, "pack", panels.getNumElements(), [&](Index position) {
        Index unit = position / features, feature = position % features;
        b.store(loadOrZero(b, from, unit, feature), to.at(unit, feature));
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
    if (cast<PackOp>(op).getSourceLayout().getQuantization())
      return LogicalResult(
          op->emitOpError("makes quantized panels, which are for CPUs"));
    return success();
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
