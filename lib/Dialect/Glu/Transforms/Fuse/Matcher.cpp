//===- Matcher.cpp - Finding blocks ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matcher.h"

#include "Gather.h"
#include "Slice.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

/// Ways in which the dimensions of `exit` may hold the elements of `sums`.
/// Tracing back tells which is right.
static SmallVector<View> guessViews(Value exit, const View &sums) {
  size_t rank = cast<ShapedType>(exit.getType()).getRank();
  Axes aligned(ArrayRef(sums.axes).take_back(rank));
  aligned.insert(aligned.begin(), rank - aligned.size(),
                 sums.has(Axis::Batch) ? Axis::Batch : Axis::Token);
  SmallVector<View> views{{exit, aligned}};
  Axis rows = sums.has(Axis::Batch) && !sums.has(Axis::Token) ? Axis::Batch
                                                              : Axis::Token;
  for (size_t unit : llvm::reverse(llvm::seq(rank))) {
    View view{exit, Axes(rank, rows)};
    view.axes[unit] = Axis::Unit;
    if (!llvm::is_contained(views, view))
      views.push_back(view);
  }
  return views;
}

static void addStage(Dataflow &flow, Match &match, Stage stage,
                     const Cone &cone) {
  if (!match.mixture)
    for (const View &weight : stage.weights)
      match.decodings.push_back(matchDecoding(flow, weight));
  Operation *last = stage.result.value.getDefiningOp();
  match.covered.append(cone.ops.begin(), llvm::find(cone.ops, last));
  match.covered.push_back(last);
  match.stages.push_back(std::move(stage));
}

/// The stage of at most `maxWeights` that reaches furthest into `cone`, and the
/// obstacle to a longer one.
static std::pair<std::optional<Stage>, std::optional<Obstacle>>
traceLongest(Dataflow &flow, const Cone &cone,
             ArrayRef<Contraction> contractions, size_t maxWeights) {
  std::optional<Obstacle> obstacle;
  for (Value exit : llvm::reverse(cone.exits)) {
    std::optional<Obstacle> likeliest;
    for (const View &view : guessViews(exit, contractions.front().result)) {
      OrObstacle<Stage> traced =
          traceStage(flow, cone, contractions, view, view.getElementType());
      Stage *stage = std::get_if<Stage>(&traced);
      if (stage && stage->weights.size() <= maxWeights)
        return {std::move(*stage), obstacle};
      if (!stage && !likeliest)
        likeliest = std::get<Obstacle>(traced);
    }
    obstacle = likeliest;
  }
  return {std::nullopt, obstacle};
}

static Match startMatch(Dataflow &flow, const Contraction &up) {
  Match match{up.op->getLoc(),
              pickSource(up.getInputSources(flow),
                         {{Axis::Batch, Axis::Token, Axis::Feature}})};
  match.routingObstacle = checkGatherSizes(flow, up.weight);
  return match;
}

/// Names the user that ended `cone`. Beside a contraction, which may well be
/// the down projection, another user is the one to blame.
static Obstacle describeEnd(StringRef subject, const Cone &cone) {
  Operation *user = cone.obstacle;
  for (OpOperand &use : cone.ops.back()->getUses())
    if (Contraction::isCandidate(user) && readsElements(use))
      user = use.getOwner();
  if (auto structured = dyn_cast<linalg::LinalgOp>(user);
      structured && structured.getNumReductionLoops() > 0 &&
      !Contraction::isCandidate(user))
    return {
        llvm::formatv("{0} also feeds a reduction, such as a norm", subject),
        user->getLoc()};
  return {llvm::formatv("{0} also feeds '{1}'", subject, user->getName()),
          user->getLoc()};
}

/// The use of the last exit of `cone`, if nothing else reads what the cone
/// holds.
static OpOperand *findOnlyUse(Dataflow &flow, const Cone &cone) {
  Operation *user = cone.obstacle;
  if (!user || cone.exits.empty() || !flow.isOriginal(user) ||
      user->getBlock() != cone.ops.back()->getBlock() ||
      cone.exits.back().getDefiningOp() != cone.ops.back())
    return nullptr;
  return findOnlyRead(cone.exits.back());
}

/// The contraction that takes the last exit of `cone` as its input, if that is
/// all that reads it.
static std::optional<Contraction> findDown(Dataflow &flow, const Cone &cone) {
  OpOperand *use = findOnlyUse(flow, cone);
  if (!use || !Contraction::isCandidate(use->getOwner()) ||
      use->getOperandNumber() > 1)
    return std::nullopt;
  unsigned weight = 1 - use->getOperandNumber();
  std::optional<Contraction> down =
      Contraction::matchCombining(flow, use->getOwner(), weight);
  if (!down)
    down = Contraction::match(flow, use->getOwner(), weight);
  // Each batch must have hidden units of its own.
  if (down && (down->input.run != 1 || down->input.isRepeated(Axis::Batch)))
    return std::nullopt;
  return down;
}

/// The stage from `down` to the sum of each token's choices, where `tail` ends.
static OrObstacle<Stage> traceChoices(Dataflow &flow, const Cone &tail,
                                      const Contraction &down) {
  std::optional<OrObstacle<Stage>> traced;
  if (down.result.run != 1) {
    traced =
        traceStage(flow, tail, down, down.result, down.result.getElementType());
  } else if (std::optional<Sum> sum = findOnlyUse(flow, tail)
                                          ? Sum::match(tail.obstacle)
                                          : std::nullopt) {
    for (View view : guessViews(sum->op->getResult(0), down.result)) {
      view.run = sum->count;
      traced = traceTerms(flow, tail, down, *sum, view);
      if (std::holds_alternative<Stage>(*traced))
        break;
    }
  }
  if (!traced)
    return tail.obstacle
               ? describeEnd("the result of each choice", tail)
               : Obstacle{"nothing adds up the choices", down.op->getLoc()};
  if (Stage *stage = std::get_if<Stage>(&*traced)) {
    Value &sums = stage->result.value;
    if (stage->weights.size() != 1 || !startsFromZero(flow, stage->result))
      return Obstacle{"the choices are not added to zero, each as a whole",
                      sums.getLoc()};
    sums = skipRounding(sums);
  }
  return std::move(*traced);
}

/// Makes `match` a mixture of the two stages, or notes why not.
static bool route(Dataflow &flow, Match &match, Stage &up, Stage &last) {
  OrObstacle<Mixture> found = matchMixture(flow, match.input, up, last);
  if (auto *obstacle = std::get_if<Obstacle>(&found)) {
    match.routingObstacle = *obstacle;
    return false;
  }
  match.mixture = std::move(std::get<Mixture>(found));
  match.decodings = std::move(match.mixture->decodings);
  return true;
}

/// Completes `match` with `up`, `down` and what follows it. If the matrices are
/// gathered but the choices cannot be added up in the op, each counts as a
/// token of its own, which still saves the gathers.
static Finding finishBlock(Dataflow &flow, Match match, Stage up,
                           const Cone &cone, const Contraction &down) {
  Cone tail = flow.growCone(down.op);
  auto finish = [&](Stage &last) -> Finding {
    addStage(flow, match, std::move(up), cone);
    addStage(flow, match, std::move(last), tail);
    return {std::move(match), std::nullopt};
  };

  bool hasGathers =
      (down.weight.has(Axis::Batch) || !down.result.has(Axis::Token)) &&
      (isGathered(flow, down.weight) ||
       llvm::any_of(up.weights, [&](const View &weight) {
         return isGathered(flow, weight);
       }));
  if (hasGathers) {
    OrObstacle<Stage> combined = traceChoices(flow, tail, down);
    Stage *last = std::get_if<Stage>(&combined);
    if (last && route(flow, match, up, *last))
      return finish(*last);
    // With an input for each row, there may be just one choice.
    if (!last && (match.input.run != 1 || down.result.run != 1 ||
                  match.input.has(Axis::Batch) != down.result.has(Axis::Batch)))
      match.routingObstacle = std::get<Obstacle>(combined);
    if (down.result.run != 1)
      return {std::nullopt, match.routingObstacle};
  }

  auto [epilogue, obstacle] = traceLongest(flow, tail, down, /*maxWeights=*/1);
  if (!epilogue)
    return {std::nullopt, obstacle};
  if (hasGathers)
    route(flow, match, up, *epilogue);
  return finish(*epilogue);
}

/// A `glu.ffn` or `glu.moe` whose hidden stage has `weights` matrices and fills
/// `cone`.
static Finding matchFfn(Dataflow &flow, const Cone &cone,
                        ArrayRef<Contraction> ups, size_t weights) {
  std::optional<Contraction> down = findDown(flow, cone);
  if (!down)
    return {};
  View hidden{down->input.value, down->input.axes};
  llvm::replace(hidden.axes, Axis::Feature, Axis::Unit);
  OrObstacle<Stage> traced =
      traceStage(flow, cone, ups, hidden,
                 down->getInputSources(flow).back().getElementType());
  Stage *up = std::get_if<Stage>(&traced);
  if (!up)
    return {std::nullopt, std::get<Obstacle>(traced)};
  if (!up->isGate || up->weights.size() != weights)
    return {};
  return finishBlock(flow, startMatch(flow, ups.front()), std::move(*up), cone,
                     *down);
}

namespace {
/// Another contraction whose result joins a cone.
struct Neighbour {
  Operation *op;
  /// Whether it joins as a factor, as in a gate and unlike a residual.
  bool isFactor;
};
} // namespace

static bool multiplies(Operation *op) {
  return op->walk([](arith::MulFOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Whether `cone` cuts its seed apart, and then multiplies two of its own
/// values.
static bool multipliesParts(Dataflow &flow, const Cone &cone) {
  auto isInside = [&](Value value) {
    return cone.ops.contains(value.getDefiningOp());
  };
  unsigned slices = 0;
  for (Operation *op : cone.ops) {
    std::optional<Slice> slice = matchSlice(flow, op);
    slices += slice && !slice->map;
    if (slices > 1 && multiplies(op) &&
        llvm::count_if(op->getOperands(), isInside) > 1)
      return true;
  }
  return false;
}

/// Searches back from the ops of `cone`, nearest first.
static SmallVector<Neighbour> findNeighbours(Dataflow &flow, const Cone &cone) {
  SmallVector<Neighbour> neighbours, queue;
  DenseSet<Operation *> seen(llvm::from_range, cone.ops);
  auto enqueueSources = [&](Operation *op, bool isFactor) {
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && isa<ShapedType>(operand.getType()) &&
          source->getBlock() == op->getBlock() && flow.isOriginal(source) &&
          seen.insert(source).second)
        queue.push_back({source, isFactor});
  };
  for (Operation *op : llvm::drop_begin(cone.ops))
    enqueueSources(op, multiplies(op));
  // Each op may bring a destination and a constant along.
  for (size_t i = 0; i < queue.size() && i < 4 * Dataflow::kMaxConeSize; ++i) {
    Neighbour next = queue[i];
    if (Contraction::isCandidate(next.op))
      neighbours.push_back(next);
    else if (flow.isTransparent(next.op))
      enqueueSources(next.op, next.isFactor);
  }
  return neighbours;
}

static Finding matchGate(Dataflow &flow, ArrayRef<Contraction> ups) {
  Cone cone = flow.growCone(
      llvm::map_to_vector(ups, [](const Contraction &up) { return up.op; }));
  if (cone.exits.empty() && cone.obstacle)
    return {std::nullopt, describeEnd("a projection", cone)};
  Finding ffn = matchFfn(flow, cone, ups, /*weights=*/2);
  if (ffn.match)
    return ffn;

  auto [stage, obstacle] = traceLongest(flow, cone, ups, /*maxWeights=*/2);
  if (!stage || !stage->isGate || stage->weights.size() != 2)
    return {std::nullopt, obstacle};
  Match match = startMatch(flow, ups.front());
  addStage(flow, match, std::move(*stage), cone);

  if (ffn.obstacle)
    obstacle = ffn.obstacle;
  // A result that is only returned has no down projection to miss.
  if (!obstacle && cone.obstacle &&
      !(cone.obstacle->hasTrait<OpTrait::IsTerminator>() &&
        cone.ops.back()->hasOneUse()))
    obstacle = describeEnd("the gate", cone);
  return {std::move(match), obstacle};
}

static Finding matchGatedBlock(Dataflow &flow, const Contraction &seed,
                               const Cone &cone,
                               ArrayRef<Neighbour> neighbours) {
  SmallVector<Contraction, 2> ups{seed};
  std::optional<Obstacle> obstacle;
  bool resemblesGate = false;
  for (const Neighbour &neighbour : neighbours) {
    resemblesGate |= neighbour.isFactor;
    for (unsigned weight : {1, 0}) {
      auto other = Contraction::match(flow, neighbour.op, weight);
      if (other && other->hasSameInput(flow, seed)) {
        ups.push_back(*other);
        break;
      }
    }
    // Each of the two sees the other; the later one speaks.
    if (neighbour.isFactor && ups.size() == 1 && !obstacle &&
        flow.isBefore(neighbour.op, seed.op))
      obstacle = {"the two projections read different inputs",
                  neighbour.op->getLoc()};
  }

  // All at once, for a projection may be spelled twice; then the nearest; then
  // the seed alone, which may hold both matrices.
  SmallVector<size_t> counts{ups.size()};
  while (counts.back() > 1)
    counts.push_back(std::min<size_t>(counts.back() - 1, 2));
  for (size_t count : counts) {
    Finding finding = matchGate(flow, ArrayRef(ups).take_front(count));
    if (finding.match)
      return finding;
    if (finding.obstacle && (count > 1 || !obstacle))
      obstacle = finding.obstacle;
  }
  resemblesGate |= multipliesParts(flow, cone);
  return {std::nullopt, resemblesGate ? obstacle : std::nullopt};
}

/// Whether `operand` of `seed` comes from codes, and is the larger of the two,
/// which quantized activations are not.
static bool isQuantizedWeight(Dataflow &flow, Operation *seed,
                              unsigned operand) {
  auto type = cast<ShapedType>(seed->getOperand(operand).getType());
  auto other = cast<ShapedType>(seed->getOperand(1 - operand).getType());
  if (!type.hasStaticShape() ||
      (other.hasStaticShape() &&
       type.getNumElements() <= other.getNumElements()))
    return false;
  std::optional<Contraction> contraction =
      Contraction::match(flow, seed, operand);
  return contraction &&
         matchDecoding(flow, contraction->getMatrix(flow, std::nullopt))
             .decoding;
}

/// Tries each operand of `seed` as the weight, since `W·x` is a projection as
/// much as `x·W`.
static Finding
matchEitherWay(Dataflow &flow, Operation *seed,
               function_ref<Finding(const Contraction &)> matchContraction) {
  std::optional<Obstacle> obstacle;
  unsigned usual = Contraction::getUsualWeight(seed);
  if (isQuantizedWeight(flow, seed, 1 - usual))
    usual = 1 - usual;
  for (unsigned weight : {usual, 1 - usual}) {
    std::optional<Contraction> contraction =
        Contraction::match(flow, seed, weight);
    if (!contraction)
      continue;
    Finding finding = matchContraction(*contraction);
    if (finding.match)
      return finding;
    if (weight == usual)
      obstacle = finding.obstacle;
  }
  return {std::nullopt, obstacle};
}

Finding glu::matchGatedBlock(Dataflow &flow, Operation *seed) {
  Cone cone = flow.growCone(seed);
  SmallVector<Neighbour> neighbours = findNeighbours(flow, cone);
  return matchEitherWay(flow, seed, [&](const Contraction &up) {
    return ::matchGatedBlock(flow, up, cone, neighbours);
  });
}

Finding glu::matchPlainBlock(Dataflow &flow, Operation *seed) {
  Cone cone = flow.growCone(seed);
  return matchEitherWay(flow, seed, [&](const Contraction &up) {
    Finding finding = matchFfn(flow, cone, up, /*weights=*/1);
    // Two matmuls with no activation between, as in attention, are no near
    // miss.
    if (finding.obstacle) {
      std::optional<Stage> stage =
          traceLongest(flow, cone, up, /*maxWeights=*/1).first;
      if (!stage || !stage->isGate)
        finding.obstacle.reset();
    }
    return finding;
  });
}

Finding glu::matchMatmul(Dataflow &flow, Operation *seed) {
  Cone cone = flow.growCone(seed);
  return matchEitherWay(flow, seed, [&](const Contraction &up) -> Finding {
    // A batch of dot products is better off as the reduction that it is.
    if (up.result.has(Axis::Batch) && !up.result.has(Axis::Token) &&
        !up.result.has(Axis::Unit))
      return {};
    auto [stage, obstacle] = traceLongest(flow, cone, up, /*maxWeights=*/1);
    if (!stage)
      return {std::nullopt, obstacle};
    Match match = startMatch(flow, up);
    addStage(flow, match, std::move(*stage), cone);
    return {std::move(match), std::nullopt};
  });
}
