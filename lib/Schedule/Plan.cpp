//===- Plan.cpp - Choose schedules for a CPU ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Blocks.h"
#include "glu/Schedule/Geometry.h"
#include "glu/Schedule/Passes.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPLANPASS
#include "glu/Schedule/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

namespace {
/// What limits a kernel, from few tokens to many.
enum class Bound { Memory, Both, Arithmetic };

/// The token counts that one schedule serves.
struct Regime {
  Bound bound;
  std::optional<int64_t> upTo;
  int64_t block;
};
} // namespace

/// The order that all weights of `projection` have, if they agree.
static std::optional<Order> getCommonOrder(const Projection &projection) {
  auto getOrder = [](const Weight &weight) {
    return weight.layout.isPanels() ? Order::Panels : weight.layout.getOrder();
  };
  Order order = getOrder(projection.weights.front());
  if (getOrder(projection.weights.back()) != order)
    return std::nullopt;
  return order;
}

/// The tokens of a register tile of floats.
static int64_t getTileTokens(const CpuTarget &target) {
  return target.registers / 4;
}

static TilingAttr chooseTiling(const Projection &projection, DotStep dot,
                               const Regime &regime, const CpuTarget &target) {
  MLIRContext *context = dot.operandType.getContext();
  std::optional<Order> order = getCommonOrder(projection);
  bool isMemoryBound = regime.bound == Bound::Memory;
  bool streamsInPlace = regime.bound != Bound::Arithmetic;

  // The features that fill `bytes` with a tile of `units`.
  auto getDepth = [&](int64_t bytes, int64_t units) -> int64_t {
    int64_t features = bytes / (units * dot.getOperandBytes());
    return std::max<int64_t>(llvm::bit_floor<uint64_t>(features),
                             dot.getOperandLength());
  };
  // Wide groups make long streams; their sums must stay in the cache.
  auto getWidth = [&](int64_t bytes, int64_t quantum) {
    int64_t units = bytes / (regime.block * 2 * sizeof(float));
    return std::max<int64_t>(units / quantum, 1) * quantum;
  };
  int64_t halfL1 = std::min<int64_t>(target.l1Bytes, 64 << 10) / 2;

  int64_t tokens = getTileTokens(target), vectors = target.panelVectors;
  int64_t units = vectors * dot.lanes;
  if (dot.block != 0) {
    // Decoding to f32 is worth a pass of its own once several tiles of tokens
    // share it.
    bool isDirect =
        order == Order::Panels && (dot.isInteger() || isMemoryBound);
    int64_t depth = std::max(getDepth(halfL1, units), kQuantizedDepth);
    // Integer sums need registers beside the float ones. Sums in pairs spill
    // in any tile, so there more tokens might as well share the unpacking.
    if (dot.isInteger() && dot.integerDot != IntegerDot::Pairs)
      tokens = target.registers * 3 / 8 / vectors;
    if (isMemoryBound)
      tokens = std::min(tokens, regime.block);
    return TilingAttr::get(context, isDirect ? Form::Outer : Form::Staged,
                           tokens, vectors, depth, getWidth(2 * halfL1, units),
                           /*prefetch=*/isDirect && !isMemoryBound ? depth : 0);
  }

  // The hardware's prefetcher is faster than instructions are, but only while
  // the loads come without a pause, as they do with one tile of tokens.
  if (order == Order::OutIn && streamsInPlace) {
    int64_t rows = std::min(target.registers / 8, dot.lanes);
    int64_t depth = getDepth(halfL1, rows);
    return TilingAttr::get(context, Form::Inner, /*tokens=*/4, rows, depth,
                           std::max<int64_t>(getWidth(halfL1, dot.lanes), 256),
                           /*prefetch=*/isMemoryBound ? 0 : depth);
  }

  if (order == Order::InOut && streamsInPlace) {
    // Each feature is a stream of its own, and the hardware follows few.
    constexpr int64_t kRowStreams = 16;
    int64_t depth = kRowStreams * (isMemoryBound ? 1 : dot.depth);
    int64_t sumBytes = std::min<int64_t>(target.l2Bytes / 2, 256 << 10);
    return TilingAttr::get(context, Form::Outer, tokens, vectors, depth,
                           getWidth(sumBytes, units), /*prefetch=*/depth);
  }

  // Several tiles of tokens keep one tile of weights in the cache while the
  // next arrives.
  bool holdsTwoTiles = regime.bound == Bound::Both && regime.block > tokens;
  int64_t depth = getDepth(holdsTwoTiles ? halfL1 / 2 : halfL1, units);
  bool isDirect = order == Order::Panels;
  return TilingAttr::get(context, isDirect ? Form::Outer : Form::Staged, tokens,
                         vectors, depth, getWidth(2 * halfL1, units),
                         /*prefetch=*/isDirect && !isMemoryBound ? depth : 0);
}

static SmallVector<Regime> listRegimes(BlockOpInterface op,
                                       const CpuTarget &target) {
  int64_t fewTokens = 4, someTokens = 32;
  for (auto [projection, dot] :
       llvm::zip_equal(op.getProjections(), selectDotSteps(op, target))) {
    // Short rows of in_out weights repay staging sooner than the others do.
    if (getCommonOrder(projection) == Order::InOut)
      someTokens = std::min<int64_t>(someTokens, 16);
    for (const Weight &weight : projection.weights) {
      // Narrow codes bring more arithmetic with each byte.
      if (dot.isInteger())
        fewTokens = std::min(fewTokens, weight.getQuantization().getBits() / 2);
      // One tile of tokens need not store what it decodes.
      if (weight.layout.isCompact() && getTileTokens(target) > 4)
        someTokens = getTileTokens(target);
    }
  }
  SmallVector<Regime> regimes{{Bound::Memory, fewTokens, fewTokens},
                              {Bound::Both, someTokens, someTokens},
                              {Bound::Arithmetic, std::nullopt, 256}};
  if (std::optional<int64_t> tokens = getStaticTokens(op)) {
    while (regimes.size() > 1 && *tokens <= regimes.end()[-2].upTo)
      regimes.pop_back();
    regimes.back().upTo = std::nullopt;
    // An expert may get any part of the tokens.
    if (!op.getRouting())
      regimes.erase(regimes.begin(), std::prev(regimes.end()));
  }
  return regimes;
}

static ArrayAttr plan(BlockOpInterface op, const CpuTarget &target) {
  SmallVector<Attribute> schedules;
  for (const Regime &regime : listRegimes(op, target)) {
    SmallVector<TilingAttr> tilings;
    for (auto [projection, dot] :
         llvm::zip_equal(op.getProjections(), selectDotSteps(op, target)))
      tilings.push_back(chooseTiling(projection, dot, regime, target));
    schedules.push_back(
        ScheduleAttr::get(op.getContext(), regime.upTo, regime.block, tilings));
  }
  return ArrayAttr::get(op.getContext(), schedules);
}

static bool readsPanels(BlockOpInterface op) {
  return llvm::all_of(op.getProjections(), [](const Projection &projection) {
    return getCommonOrder(projection) == Order::Panels;
  });
}

namespace {
struct PlanPass final : glu::impl::GluPlanPassBase<PlanPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<CpuTarget> cpu =
        CpuTarget::lookup(target, getOperation()->getLoc());
    if (failed(cpu))
      return signalPassFailure();
    WalkResult result = getOperation()->walk([&](BlockOpInterface op) {
      if (activations == Activations::Int8)
        op->setAttr(BlockOpInterface::kInt8ActivationsAttr,
                    UnitAttr::get(&getContext()));
      if (op.getSchedules<ScheduleAttr>().empty() ||
          (op->removeAttr(kTunedForPanelsAttr) && !readsPanels(op)))
        op.setSchedulesAttr(plan(op, *cpu));
      return WalkResult(verifySchedules(op, *cpu));
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
