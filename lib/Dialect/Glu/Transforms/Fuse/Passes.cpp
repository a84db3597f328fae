//===- Passes.cpp - Fusing blocks and raising matmuls ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/Transforms/Passes.h"

#include "Rewrite.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUFUSEPASS
#define GEN_PASS_DEF_GLURAISEMATMULSPASS
#include "glu/Dialect/Glu/Transforms/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

/// The usual name of the block whose first stage is `hidden`.
static StringRef getVariant(const Stage &hidden) {
  if (hidden.weights.size() == 1)
    return "FFN";
  bool hasThresholdAtZero = false, isBilinear = true;
  for (Operation &op : hidden.body->without_terminator()) {
    if (isa<SwishOp>(op))
      return "SwiGLU";
    if (isa<GeluOp>(op))
      return "GeGLU (erf)";
    if (isa<GeluTanhOp>(op))
      return "GeGLU (tanh)";
    if (isa<SigmoidOp>(op))
      return "GLU";
    if (isa<arith::MaximumFOp, arith::MaxNumFOp, arith::CmpFOp>(op) &&
        llvm::any_of(op.getOperands(),
                     [](Value x) { return matchPattern(x, m_AnyZeroFloat()); }))
      hasThresholdAtZero = true;
    else if (!isa<arith::AddFOp, arith::MulFOp, arith::ConstantOp,
                  arith::ExtFOp, arith::TruncFOp, arith::SelectOp>(op))
      isBilinear = false;
  }
  return !isBilinear          ? "custom gate"
         : hasThresholdAtZero ? "ReGLU"
                              : "Bilinear";
}

/// Such as `?x576 -> 1536 -> 576`: tokens and features, then each stage's
/// units.
static std::string describeSizes(const Match &match) {
  auto print = [](const View &view, Axis axis) {
    int64_t size = view.getSize(axis);
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  std::string text =
      (match.mixture ? print(match.stages.back().result, Axis::Batch)
                     : print(match.input, Axis::Token)) +
      "x" + print(match.input, Axis::Feature);
  for (const Stage &stage : match.stages)
    text += " -> " + print(stage.result, Axis::Unit);
  if (const std::optional<Mixture> &mixture = match.mixture)
    text += llvm::formatv(", {0} of {1} experts", mixture->choices,
                          mixture->experts);
  return text;
}

static StringRef getOpName(const Match &match) {
  return match.mixture              ? MoeOp::getOperationName()
         : match.stages.size() == 2 ? FfnOp::getOperationName()
                                    : GatedMatmulOp::getOperationName();
}

static void report(Operation *seed, const Finding &finding,
                   StringRef category) {
  auto options = [&](StringRef name) {
    auto function = seed->getParentOfType<SymbolOpInterface>();
    return remark::RemarkOpts::name(name).category(category).function(
        function && function.getNameAttr() ? function.getName() : "");
  };
  if (const std::optional<Match> &match = finding.match)
    remark::passed(match->loc, options(getOpName(*match)))
        << remark::metric("Variant", getVariant(match->stages.front()))
        << remark::metric("Sizes", describeSizes(*match));
  auto miss = [&](StringRef name, const std::optional<Obstacle> &obstacle) {
    if (obstacle)
      remark::missed(obstacle->loc, options(name))
          << remark::reason("{0}", obstacle->reason);
  };
  miss(finding.match ? "down" : "block", finding.obstacle);
  if (!finding.match)
    return;
  miss("experts", finding.match->routingObstacle);
  for (const DecodingFinding &weight : finding.match->decodings)
    miss("quantization", weight.obstacle);
}

using Matcher = Finding (*)(Dataflow &, Operation *);

/// Offers each contraction to each matcher, and returns whether any took one.
static bool raiseAll(RewriterBase &rewriter, Operation *scope,
                     ArrayRef<Matcher> matchers, StringRef category) {
  SmallVector<Operation *> seeds;
  scope->walk([&](Operation *op) {
    if (Contraction::isCandidate(op))
      seeds.push_back(op);
  });
  if (seeds.empty())
    return false;

  // Whether a callee can go depends on the whole module.
  Operation *module = SymbolTable::getNearestSymbolTable(scope);
  Dataflow flow(module ? module : scope, rewriter);
  bool changed = false;
  for (Matcher matcher : matchers) {
    // Going backwards, a block claims its projections before an earlier one can
    // take them as its down projection.
    for (Operation *seed : llvm::reverse(seeds)) {
      if (!flow.isOriginal(seed))
        continue;
      Finding finding = matcher(flow, seed);
      report(seed, finding, category);
      if (finding.match) {
        rewrite(flow, std::move(*finding.match));
        changed = true;
      }
    }
  }
  flow.eraseUncalled();
  return changed;
}

bool glu::fuseBlocks(RewriterBase &rewriter, Operation *scope) {
  return raiseAll(rewriter, scope, {matchGatedBlock, matchPlainBlock},
                  "glu-fuse");
}

bool glu::raiseMatmuls(RewriterBase &rewriter, Operation *scope) {
  return raiseAll(rewriter, scope, {matchMatmul}, "glu-raise-matmuls");
}

namespace {
struct FusePass final : glu::impl::GluFusePassBase<FusePass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (!fuseBlocks(rewriter, getOperation()))
      markAllAnalysesPreserved();
  }
};

struct RaiseMatmulsPass final
    : glu::impl::GluRaiseMatmulsPassBase<RaiseMatmulsPass> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    if (!raiseMatmuls(rewriter, getOperation()))
      markAllAnalysesPreserved();
  }
};
} // namespace
