//===- PlanGpu.cpp - Choose schedules for a GPU ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Blocks.h"
#include "glu/Schedule/GpuGeometry.h"
#include "glu/Schedule/Passes.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPLANGPUPASS
#include "glu/Schedule/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;
using llvm::divideCeilSigned;

/// Up to here, reading the weights takes longer than any arithmetic.
constexpr int64_t kFewTokens = 32;
constexpr int64_t kMaxStages = 8;
/// Stands in for a size that is not known.
constexpr int64_t kTypicalSize = 4096;

namespace {
/// A tiling while it is being chosen.
struct Draft {
  GpuForm form = GpuForm::Warps;
  SmallVector<int64_t, 3> warps;
  int64_t tokens, units, depth;
  int64_t stages = 4, split = 1, cluster = 1;
  GpuTilingAttr fallback = {};
};

/// The tokens of a call, in groups that each have weights of their own.
struct Workload {
  Workload(BlockOpInterface op, int64_t tokens);

  int64_t groups = 1;
  /// The tokens of an average group, and those that a tile should have room
  /// for.
  int64_t mean, room;
};

/// Plans one projection for one workload.
class TilingPlanner {
public:
  TilingPlanner(const GpuOperands &operands, Workload workload,
                const GpuTarget &target);

  GpuTilingAttr plan() const;

private:
  Draft planFewTokens() const;
  Draft planWarps() const;
  Draft planWgmma(GpuTilingAttr fallback) const;

  GpuTilingAttr finish(const Draft &draft) const;
  int64_t getSharedBytes(const Draft &draft) const {
    return GpuGeometry(finish(draft), operands).getSharedBytes();
  }
  /// Drops stages, down to two, until `draft` fits into `bytes`.
  void fitStages(Draft &draft, int64_t bytes) const {
    while (draft.stages > 2 && getSharedBytes(draft) > bytes)
      --draft.stages;
  }
  int64_t countBlocks(const Draft &draft) const;
  void splitFeatures(Draft &draft) const;
  double estimateCycles(const Draft &draft) const;
  Draft takeFastest(ArrayRef<Draft> drafts) const;

  const GpuOperands &operands;
  const GpuTarget &target;
  Workload workload;
  int64_t features, units, weights, weightBytes;
};
} // namespace

static int64_t guess(int64_t size, int64_t typical = kTypicalSize) {
  return ShapedType::isDynamic(size) ? typical
                                     : std::clamp<int64_t>(size, 1, 1 << 24);
}

Workload::Workload(BlockOpInterface op, int64_t tokens)
    : mean(guess(tokens)), room(mean) {
  std::optional<Routing> routing = op.getRouting();
  if (!routing)
    return;
  constexpr int64_t kTypicalExperts = 64, kTypicalChoices = 4;
  ShapedType stack = op.getProjections()[0].weights[0].getType();
  auto indices = cast<ShapedType>(routing->experts.value.getType());
  int64_t choices = mean * guess(indices.getShape().back(), kTypicalChoices);
  groups = std::min(guess(stack.getDimSize(0), kTypicalExperts), choices);
  mean = divideCeilSigned(choices, groups);
  // A tile shrinks to the tokens that it gets, so spare room costs little. Each
  // further tile reads the weights again.
  room = std::min(room, std::max(2 * mean, kFewTokens));
}

TilingPlanner::TilingPlanner(const GpuOperands &operands, Workload workload,
                             const GpuTarget &target)
    : operands(operands), target(target), workload(workload),
      weights(operands.projection.weights.size()) {
  const Weight &weight = operands.projection.weights.front();
  features = guess(weight.getStaticFeatures());
  units = guess(weight.getStaticUnits());
  weightBytes = getBytes(weight.getElementType());
}

GpuTilingAttr TilingPlanner::finish(const Draft &draft) const {
  return GpuTilingAttr::get(operands.inputType.getContext(), draft.form,
                            draft.warps, draft.tokens, draft.units, draft.depth,
                            draft.stages, draft.split, draft.cluster,
                            draft.fallback);
}

int64_t TilingPlanner::countBlocks(const Draft &draft) const {
  return workload.groups *
         divideCeilSigned(workload.mean, draft.tokens * draft.cluster) *
         draft.cluster * divideCeilSigned(units, draft.units) * draft.split;
}

/// Makes up for too few tiles, where each part reads enough to repay the
/// meeting in global memory.
void TilingPlanner::splitFeatures(Draft &draft) const {
  constexpr int64_t kMinPartBytes = 32 << 10, kMaxSplit = 16;
  if (operands.followsKernel)
    draft.split = std::clamp<int64_t>(
        std::min(2 * target.multiprocessors / countBlocks(draft),
                 draft.units * features * weightBytes / kMinPartBytes),
        1, kMaxSplit);
}

Draft TilingPlanner::planFewTokens() const {
  Draft draft;
  draft.tokens =
      std::max<int64_t>(llvm::PowerOf2Ceil(workload.room), kMmaTokens);

  // Every block reads all tokens, so they should be the smaller part of a tile.
  // A row of `in_out` weights is only as long as the tile is wide.
  bool isInOut = llvm::any_of(operands.getMatrices(), [](const Weight &weight) {
    return weight.layout.getOrder() == Order::InOut;
  });
  int64_t narrowest = kMmaColumns * (isInOut ? 2 : 1);
  draft.units = std::max(narrowest, 2 * draft.tokens / weights);
  while (draft.units < 64 && countBlocks(draft) > 4 * target.multiprocessors)
    draft.units *= 2;
  splitFeatures(draft);
  while (draft.units > narrowest && countBlocks(draft) < target.multiprocessors)
    draft.units /= 2;
  int64_t unitWarps = std::min<int64_t>(draft.units / kMmaColumns, 2);
  draft.warps = {1, unitWarps, 4 / unitWarps};

  // All blocks should be resident at once, and leave room for the next kernel
  // to start reading its weights.
  int64_t resident = std::min<int64_t>(
      divideCeilSigned(countBlocks(draft), target.multiprocessors), 4);
  int64_t budget = std::min(
      target.sharedBytesPerMultiprocessor / (resident + 1), target.sharedBytes);
  int64_t partFeatures = divideCeilSigned(features, draft.split);
  // Shorter runs than a cache line waste bandwidth.
  int64_t shallowest =
      std::max(kMmaDepth * draft.warps.back(), 128 / weightBytes);
  for (draft.depth = 256; draft.depth > shallowest; draft.depth /= 2)
    if (getSharedBytes(draft) <= budget && draft.depth < partFeatures)
      break;
  draft.stages =
      std::min(divideCeilSigned(partFeatures, draft.depth) + 1, kMaxStages);
  fitStages(draft, budget);
  return draft;
}

/// A rough model: tiles run in waves, each bound by arithmetic or by the L2.
double TilingPlanner::estimateCycles(const Draft &draft) const {
  constexpr double kLoadBytesPerCycle = 40, kResultsPerCycle = 10;
  double columns = draft.units * weights;
  double rate =
      operands.fitTensorCores() ? target.tensorCoreRate : target.f32Rate;
  double perFeature = std::max(draft.tokens * columns / rate,
                               (draft.tokens + columns / draft.cluster) *
                                   weightBytes / kLoadBytesPerCycle);
  double waves = divideCeilSigned(countBlocks(draft), target.multiprocessors);
  double exposedFinishes = draft.form == GpuForm::PingPong ? 1 : waves;
  return waves * perFeature * features / draft.split +
         exposedFinishes * draft.tokens * draft.units / kResultsPerCycle;
}

Draft TilingPlanner::takeFastest(ArrayRef<Draft> drafts) const {
  return *llvm::min_element(drafts, [&](const Draft &lhs, const Draft &rhs) {
    return estimateCycles(lhs) < estimateCycles(rhs);
  });
}

Draft TilingPlanner::planWarps() const {
  bool isNarrow = operands.fitTensorCores();
  SmallVector<Draft> drafts;
  for (int64_t side : {128, 64}) {
    // FMA needs more registers for its operands, and so fewer for sums.
    int64_t unitWarps = side == 128 && !isNarrow ? 4 : 2;
    int64_t depth = (isNarrow ? 32 : 16) * 128 / side;
    Draft draft{GpuForm::Warps, {2, unitWarps, 1}, side, side / weights, depth};
    if (operands.areQuantized())
      draft.depth = std::max(depth, kMinQuantizedDepth);
    fitStages(draft, target.sharedBytes);
    splitFeatures(draft);
    drafts.push_back(draft);
  }
  return takeFastest(drafts);
}

Draft TilingPlanner::planWgmma(GpuTilingAttr fallback) const {
  SmallVector<Draft> drafts;
  for (auto [form, tileTokens, columns] :
       {std::tuple(GpuForm::Cooperative, 128, 256),
        std::tuple(GpuForm::PingPong, 128, 128),
        std::tuple(GpuForm::PingPong, 64, 128),
        std::tuple(GpuForm::PingPong, 64, 64)}) {
    Draft draft{form, {}, tileTokens, columns / weights, kSwizzleElements};
    // The end of a group may leave a block of a cluster idle.
    draft.cluster =
        workload.mean > tileTokens * (workload.groups > 1 ? 4 : 1) ? 2 : 1;
    draft.fallback = fallback;
    draft.stages = kMaxStages;
    fitStages(draft, target.sharedBytes);
    if (draft.units >= kSwizzleElements)
      drafts.push_back(draft);
  }
  return takeFastest(drafts);
}

GpuTilingAttr TilingPlanner::plan() const {
  if (workload.room <= kFewTokens)
    return finish(planFewTokens());
  GpuTilingAttr warps = finish(planWarps());
  return target.isHopper && operands.fitWgmma() ? finish(planWgmma(warps))
                                                : warps;
}

static ArrayAttr plan(BlockOpInterface op, const GpuTarget &target) {
  // Each is the most tokens of a schedule, except that the last has no limit.
  SmallVector<int64_t> counts{kMmaTokens, kFewTokens, 128, 512, kTypicalSize};
  // Each of the first few tokens brings more weights, and so more tiles.
  if (op.getRouting())
    counts.insert(counts.begin(), 2);
  if (std::optional<int64_t> tokens = getStaticTokens(op))
    counts = {*tokens};

  SmallVector<Attribute> schedules;
  for (int64_t tokens : counts) {
    auto tilings = llvm::map_to_vector(
        GpuOperands::get(op), [&](const GpuOperands &operands) {
          return TilingPlanner(operands, {op, tokens}, target).plan();
        });
    if (!schedules.empty() &&
        llvm::equal(cast<GpuScheduleAttr>(schedules.back()).getTilings(),
                    tilings))
      schedules.pop_back();
    schedules.push_back(GpuScheduleAttr::get(
        op.getContext(),
        tokens == counts.back() ? std::nullopt : std::optional(tokens),
        tilings));
  }
  return ArrayAttr::get(op.getContext(), schedules);
}

namespace {
struct PlanGpuPass final : glu::impl::GluPlanGpuPassBase<PlanGpuPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<GpuTarget> gpu =
        GpuTarget::lookup(target, getOperation()->getLoc());
    if (failed(gpu))
      return signalPassFailure();
    WalkResult result = getOperation()->walk([&](BlockOpInterface op) {
      if (op.getSchedules<GpuScheduleAttr>().empty())
        op.setSchedulesAttr(plan(op, *gpu));
      return WalkResult(verifySchedules(op, *gpu));
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
