//===- LeftoversToGpu.cpp - GPU kernels for the ops between blocks --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelModule.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLULEFTOVERSTOGPUPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

namespace {
/// Some loops of a linalg op, counted by one index.
struct LoopGroup {
  SmallVector<unsigned> loops;
  Index iterations = 1;
};

/// Gives each point of the parallel loops a thread, or a warp if the op is a
/// plain reduction.
class LinalgKernel {
public:
  LinalgKernel(GpuBuilder &b, linalg::LinalgOp op);

  void launch(KernelModule &kernels);

private:
  Operation *findCombiner();
  void enter(const LoopGroup &group, Index iteration);
  Values getIndices(OpOperand &operand);
  Value load(OpOperand &operand);
  Values runBody(ValueRange outputs);
  void emitForThread();
  void emitForWarp(Operation *combiner);

  GpuBuilder &b;
  linalg::LinalgOp op;
  SmallVector<Index> extents;
  LoopGroup parallel, reduction;
  /// The induction variables at the insertion point.
  Values point;
};
} // namespace

LinalgKernel::LinalgKernel(GpuBuilder &b, linalg::LinalgOp op) : b(b), op(op) {
  for (const Range &range : op.createLoopRanges(b, b.getLoc()))
    extents.push_back(b.index(range.size));
  op.getParallelDims(parallel.loops);
  op.getReductionDims(reduction.loops);
  for (LoopGroup *group : {&parallel, &reduction})
    for (unsigned loop : group->loops)
      group->iterations = group->iterations * extents[loop];
  point.assign(extents.size(), b.value(0));
}

/// The one op that folds values into the one result, if lanes can do so in any
/// order and then exchange their totals.
Operation *LinalgKernel::findCombiner() {
  constexpr int64_t kMinIterations = kWarpThreads / 2;
  if (op.getNumDpsInits() != 1 || reduction.iterations.getConstant().value_or(
                                      kMinIterations) < kMinIterations)
    return nullptr;
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  Type type = op.getRegionOutputArgs().front().getType();
  SmallVector<Operation *, 1> combiners;
  if (!(type.isF32() || type.isInteger(32)) ||
      llvm::any_of(reduction.loops,
                   [&](unsigned loop) { return map.isFunctionOfDim(loop); }) ||
      !matchReduction(op.getRegionOutputArgs(), 0, combiners) ||
      combiners.size() != 1 || !arith::getNeutralElement(combiners.front()))
    return nullptr;
  return combiners.front();
}

void LinalgKernel::enter(const LoopGroup &group, Index iteration) {
  for (unsigned loop : llvm::reverse(group.loops)) {
    bool isOutermost = loop == group.loops.front();
    point[loop] = b.value(isOutermost ? iteration : iteration % extents[loop]);
    iteration = iteration / extents[loop];
  }
}

Values LinalgKernel::getIndices(OpOperand &operand) {
  return Values(*affine::expandAffineMap(
      b, b.getLoc(), op.getMatchingIndexingMap(&operand), point));
}

Value LinalgKernel::load(OpOperand &operand) {
  if (op.isScalar(&operand))
    return operand.get();
  return memref::LoadOp::create(b, operand.get(), getIndices(operand));
}

Values LinalgKernel::runBody(ValueRange outputs) {
  IRMapping values;
  for (OpOperand *input : op.getDpsInputOperands())
    values.map(op.getMatchingBlockArgument(input), load(*input));
  values.map(op.getRegionOutputArgs(), outputs);
  for (Operation &scalar : op.getBlock()->without_terminator())
    b.clone(scalar, values);
  op.getBlock()->walk([&](linalg::IndexOp index) {
    Value clone = values.lookup(index.getResult());
    clone.replaceAllUsesWith(point[index.getDim()]);
    clone.getDefiningOp()->erase();
    values.map(index.getResult(), point[index.getDim()]);
  });
  return llvm::map_to_vector(
      op.getBlock()->getTerminator()->getOperands(),
      [&](Value value) { return values.lookupOrDefault(value); });
}

void LinalgKernel::emitForThread() {
  b.rolledLoop({0, reduction.iterations}, 1, [&](Index iteration) {
    enter(reduction, iteration);
    Values before;
    for (OpOperand &init : op.getDpsInitsMutable())
      before.push_back(load(init));
    for (auto [init, value] :
         llvm::zip_equal(op.getDpsInitsMutable(), runBody(before)))
      memref::StoreOp::create(b, value, init.get(), getIndices(init));
  });
}

void LinalgKernel::emitForWarp(Operation *combiner) {
  OpOperand &init = *op.getDpsInitOperand(0);
  Values indices = getIndices(init);
  auto combine = [&](Value lhs, Value rhs) {
    Operation *copy = b.clone(*combiner);
    copy->setOperands({lhs, rhs});
    return copy->getResult(0);
  };

  Value neutral =
      arith::ConstantOp::create(b, *arith::getNeutralElement(combiner));
  Value total = b.loop({b.lane(), reduction.iterations}, kWarpThreads, neutral,
                       [&](Index iteration, ValueRange soFar) {
                         enter(reduction, iteration);
                         return runBody(soFar);
                       })[0];
  for (int64_t distance = kWarpThreads / 2; distance > 0; distance /= 2)
    total = combine(total, b.readLane(total, b.lane() ^ distance));
  b.when(b.equal(b.lane(), 0), [&] {
    Value before = memref::LoadOp::create(b, init.get(), indices);
    memref::StoreOp::create(b, combine(before, total), init.get(), indices);
  });
}

void LinalgKernel::launch(KernelModule &kernels) {
  Operation *combiner = findCombiner();
  int64_t threads = combiner ? kWarpThreads : 1;
  kernels.launchForEach(b, combiner ? "reduce" : "map",
                        parallel.iterations * threads, [&](Index position) {
                          enter(parallel, position / threads);
                          if (combiner)
                            return emitForWarp(combiner);
                          emitForThread();
                        });
}

static LogicalResult lower(Operation *op, KernelModule &kernels) {
  GpuBuilder b(op);
  if (auto copy = dyn_cast<memref::CopyOp>(op)) {
    Operation *asLinalg =
        linalg::CopyOp::create(b, copy.getSource(), copy.getTarget());
    copy.erase();
    return lower(asLinalg, kernels);
  }
  if (isa<memref::StoreOp>(op)) {
    kernels.launchForEach(b, "store", 1, [&](Index) { b.clone(*op); });
  } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    LinalgKernel(b, structured).launch(kernels);
  } else {
    return op->emitOpError(
        "cannot run on a GPU: the host would read or write the "
        "contents of a tensor. Only glu and linalg ops may");
  }
  op->erase();
  return success();
}

static bool touchesData(Operation *op) {
  return isa<linalg::LinalgOp, memref::AllocaOp>(op) ||
         hasEffect<MemoryEffects::Read>(op) ||
         (hasEffect<MemoryEffects::Write>(op) && !isa<cf::AssertOp>(op));
}

namespace {
struct LeftoversToGpuPass final
    : glu::impl::GluLeftoversToGpuPassBase<LeftoversToGpuPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<GpuTarget> gpu = GpuTarget::lookup(target, module.getLoc());
    if (failed(gpu) || failed(KernelModule::verifyHost(module, *gpu)))
      return signalPassFailure();

    SmallVector<Operation *> ops;
    for (auto function : module.getOps<func::FuncOp>())
      function.walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (!touchesData(op))
          return WalkResult::advance();
        ops.push_back(op);
        return WalkResult::skip();
      });
    KernelModule kernels(module, *gpu);
    for (Operation *op : ops)
      if (failed(lower(op, kernels)))
        return signalPassFailure();
  }
};
} // namespace
