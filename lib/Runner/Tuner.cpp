//===- Tuner.cpp - A search for faster schedules --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Tuner.h"

#include "Isolate.h"
#include "glu/Runner/Arguments.h"
#include "glu/Runner/ColdRuns.h"
#include "glu/Runner/Tool.h"
#include "glu/Schedule/Blocks.h"
#include "glu/Schedule/Geometry.h"
#include "glu/Schedule/Passes.h"
#include "glu/Tensor/Errors.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>

using namespace mlir;
using namespace mlir::glu;
using llvm::Error;
using llvm::Expected;

/// A machine's speed drifts, so two schedules are timed in short turns.
constexpr double kTurnMilliseconds = 15;
constexpr int kTurns = 5;
/// A smaller gain than this is taken for noise.
constexpr double kMinGain = 1.02;

/// A module whose function applies `op`, without schedules, to its arguments.
/// With `tokens`, dynamic sizes are set so that there are at least so many.
static OwningOpRef<ModuleOp> extractBlock(BlockOpInterface op,
                                          std::optional<int64_t> tokens = {}) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  b.setInsertionPointToStart(module->getBody());
  auto function = func::FuncOp::create(b, "main", b.getFunctionType({}, {}));
  b.setInsertionPointToStart(function.addEntryBlock());

  SmallVector<int64_t> leading(op.getInputType().getShape().drop_back());
  if (tokens) {
    int64_t *dynamic = llvm::find(leading, ShapedType::kDynamic);
    std::replace(leading.begin(), leading.end(), ShapedType::kDynamic,
                 int64_t(1));
    if (dynamic != leading.end())
      *dynamic = llvm::divideCeilSigned(
          *tokens, std::max<int64_t>(ShapedType::getNumElements(leading), 1));
  }
  IRMapping arguments;
  for (Value operand : op->getOperands()) {
    if (arguments.contains(operand))
      continue;
    Type type = operand.getType();
    if (auto shaped = dyn_cast<ShapedType>(type);
        shaped && !shaped.hasStaticShape()) {
      SmallVector<int64_t> shape(shaped.getShape());
      llvm::copy(leading, shape.begin());
      type = shaped.clone(shape);
    }
    arguments.map(operand, function.front().addArgument(type, b.getLoc()));
  }
  auto block = cast<BlockOpInterface>(b.clone(*op, arguments));
  block.setSchedulesAttr(nullptr);
  block->removeAttr(kTunedForPanelsAttr);
  block->getResult(0).setType(block.getInitType());
  func::ReturnOp::create(b, block->getResults());
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     block.getInitType()));
  return module;
}

static func::FuncOp getMain(ModuleOp module) {
  return module.lookupSymbol<func::FuncOp>("main");
}

static BlockOpInterface getBlock(ModuleOp module) {
  return *getMain(module).getOps<BlockOpInterface>().begin();
}

/// Whether only the number of tokens is left to run time.
static bool isTunable(BlockOpInterface op) {
  auto hasStaticRows = [](Value value) {
    return !cast<ShapedType>(value.getType())
                .isDynamicDim(cast<ShapedType>(value.getType()).getRank() - 1);
  };
  for (const Projection &projection : op.getProjections()) {
    for (const Weight &weight : projection.weights)
      if (!weight.getType().hasStaticShape())
        return false;
    for (const Extra &extra : projection.extras)
      if ((extra.variesByUnit() || extra.variesByChoice()) &&
          !hasStaticRows(extra.value))
        return false;
  }
  if (std::optional<Routing> routing = op.getRouting())
    if (!hasStaticRows(routing->experts.value))
      return false;
  return op.hasPureTensorSemantics() && hasStaticRows(op.getInput()) &&
         hasStaticRows(op.getInit());
}

/// The share of the tokens that one set of weights gets, if routing is even.
static double getLoadPerToken(BlockOpInterface op) {
  auto mixture = dyn_cast<MoeOp>(*op);
  if (!mixture)
    return 1;
  return double(mixture.getExperts().getType().getShape().back()) /
         std::max<int64_t>(mixture.getGate().getType().getDimSize(0), 1);
}

/// The tokens to tune `schedule` with, if it is to be tuned. It takes from
/// `fewest` tokens of a block, or of one expert.
static std::optional<int64_t> chooseTokens(BlockOpInterface op,
                                           ScheduleAttr schedule,
                                           int64_t fewest,
                                           std::optional<int64_t> wanted) {
  double loadPerToken = getLoadPerToken(op);
  if (std::optional<int64_t> tokens = getStaticTokens(op))
    wanted = tokens;
  if (wanted) {
    int64_t load = std::ceil(*wanted * loadPerToken);
    bool takesIt = load >= fewest && load <= schedule.getUpTo().value_or(load);
    return takesIt ? wanted : std::nullopt;
  }
  int64_t most = schedule.getUpTo().value_or(schedule.getBlock());
  if (most < fewest || loadPerToken == 0)
    return std::nullopt;
  // The loads of experts scatter, and should stay in the schedule's range.
  return std::ceil((op.getRouting() ? std::min(2 * fewest, most) : most) /
                   loadPerToken);
}

namespace {
/// A schedule, compiled and ready to be timed.
struct Trial {
  ScheduleAttr schedule;
  std::unique_ptr<Executable> executable;
  std::optional<ColdRuns> runs;
};

/// Climbs from one schedule to a faster neighbour for as long as there is one.
class Search {
public:
  Search(BlockOpInterface op, int64_t tokens, ArrayRef<ScheduleAttr> others,
         const TuneOptions &options, raw_ostream &progress)
      : module(extractBlock(op, tokens)), others(others), options(options),
        progress(progress) {}

  Expected<ScheduleAttr> run(ScheduleAttr start, ArrayRef<DotStep> dots);

private:
  ArrayAttr getSchedulesWith(ScheduleAttr schedule);
  /// Has no runs if the target cannot follow the schedule.
  Expected<Trial> prepare(ScheduleAttr schedule);
  double measureGain(Trial &best, Trial &challenger);

  OwningOpRef<ModuleOp> module;
  /// The block's present schedules.
  ArrayRef<ScheduleAttr> others;
  SmallVector<HostTensor> arguments;
  const TuneOptions &options;
  raw_ostream &progress;
};
} // namespace

ArrayAttr Search::getSchedulesWith(ScheduleAttr schedule) {
  Builder b(*module);
  // Experts with more or fewer tokens need their schedules in the same run.
  if (getBlock(*module).getRouting())
    return b.getArrayAttr(
        llvm::map_to_vector(others, [&](ScheduleAttr other) -> Attribute {
          return other.getUpTo() == schedule.getUpTo() ? schedule : other;
        }));
  int64_t block =
      std::min(schedule.getBlock(), schedule.getUpTo().value_or(INT64_MAX));
  return b.getArrayAttr(ScheduleAttr::get(b.getContext(), std::nullopt, block,
                                          schedule.getTilings()));
}

Expected<Trial> Search::prepare(ScheduleAttr schedule) {
  getBlock(*module).setSchedulesAttr(getSchedulesWith(schedule));
  CompileOptions compile = options.compile;
  compile.entry = "main";
  ScopedDiagnosticHandler ignore(module->getContext(), [](Diagnostic &) {});
  Trial trial{schedule, Executable::compile(*module, compile), std::nullopt};
  if (trial.executable)
    if (Error error = ColdRuns::bind(getMain(*module), *trial.executable,
                                     arguments, options.run)
                          .moveInto(trial.runs))
      return error;
  return trial;
}

double Search::measureGain(Trial &best, Trial &challenger) {
  SmallVector<double> gains;
  double time = 0;
  // A clear loser needs no more turns.
  for (int turn = 0;
       turn < kTurns && (turn < 2 || *llvm::max_element(gains) > 1); ++turn) {
    time = challenger.runs->time(kTurnMilliseconds);
    gains.push_back(best.runs->time(kTurnMilliseconds) / time);
  }
  llvm::sort(gains);
  double gain = gains[(gains.size() - 1) / 2];
  progress << llvm::formatv("  {0,9:f3} ms  {1:f2}x  {2}\n", time, gain,
                            challenger.schedule);
  return gain;
}

Expected<ScheduleAttr> Search::run(ScheduleAttr start, ArrayRef<DotStep> dots) {
  ArgumentSources sources;
  sources.seed = 0;
  if (Error error =
          loadArguments(getMain(*module), sources, options.run.placement)
              .moveInto(arguments))
    return error;
  Expected<Trial> first = prepare(start), best = prepare(start);
  if (!first || !best)
    return llvm::joinErrors(first.takeError(), best.takeError());
  if (!first->runs)
    return makeError("cannot compile a block by itself to tune it");

  // After a gain, the search goes on with the next choice, not with the first.
  DenseSet<Attribute> tried{start};
  SmallVector<ScheduleAttr> neighbours = getNeighbours(start, dots);
  for (size_t next = 0, left = neighbours.size(); left > 0; ++next, --left) {
    ScheduleAttr candidate = neighbours[next % neighbours.size()];
    if (!tried.insert(candidate).second)
      continue;
    Expected<Trial> challenger = prepare(candidate);
    if (!challenger)
      return challenger.takeError();
    if (challenger->runs && measureGain(*best, *challenger) > kMinGain) {
      std::swap(*best, *challenger);
      neighbours = getNeighbours(candidate, dots);
      left = neighbours.size() + 1;
    }
  }

  // Noise can lead a climb astray, so its end must beat its start afresh.
  bool hasWon = best->schedule != start;
  if (hasWon) {
    progress << "the best, against the planner's:\n";
    hasWon = measureGain(*first, *best) > kMinGain;
  }
  progress << (hasWon ? "taking it\n" : "keeping the planner's\n");
  return hasWon ? best->schedule : start;
}

static Expected<ArrayAttr> tuneBlock(BlockOpInterface op,
                                     const TuneOptions &options,
                                     const CpuTarget &target,
                                     raw_ostream &progress) {
  OwningOpRef<ModuleOp> planned = extractBlock(op);
  PassManager passes(op.getContext());
  if (options.compile.prepareWeights)
    passes.addPass(createGluPackPass(
        {options.compile.target, options.compile.compactWeights}));
  passes.addPass(
      createGluPlanPass({options.compile.target, options.compile.activations}));
  if (failed(passes.run(*planned)))
    return makeDiagnosedError();

  auto schedules =
      llvm::to_vector(getBlock(*planned).getSchedules<ScheduleAttr>());
  int64_t fewest = 1;
  for (ScheduleAttr &schedule : schedules) {
    if (std::optional<int64_t> tokens =
            chooseTokens(op, schedule, fewest, options.tokens)) {
      progress << llvm::formatv(
          "tuning {0} from {1} to {2} with {3} token(s), against\n  {4}\n",
          op->getName(), op.getInputType(), op.getInitType(), *tokens,
          schedule);
      if (Error error =
              Search(op, *tokens, schedules, options, progress)
                  .run(schedule, selectDotSteps(getBlock(*planned), target))
                  .moveInto(schedule))
        return error;
    }
    fewest = schedule.getUpTo().value_or(0) + 1;
  }
  return ArrayAttr::get(op.getContext(),
                        llvm::to_vector_of<Attribute>(schedules));
}

Error glu::tuneSchedules(func::FuncOp entry, const TuneOptions &options,
                         raw_ostream &progress) {
  FailureOr<Target> target =
      Target::lookup(options.compile.target, entry.getLoc());
  if (failed(target) ||
      failed(target->getHost().verifyRunsHere(entry.getLoc())))
    return makeDiagnosedError();
  CompileOptions unpacked = options.compile;
  unpacked.prepareWeights = false;
  PassManager fuse(entry.getContext());
  target->buildTensorPipeline(fuse, unpacked);
  SymbolTable::Visibility visibility = entry.getVisibility();
  entry.setPublic();
  if (failed(fuse.run(entry->getParentOfType<ModuleOp>())))
    return makeDiagnosedError();
  entry.setVisibility(visibility);

  SmallVector<BlockOpInterface> ops;
  entry.walk([&](BlockOpInterface op) {
    if (isTunable(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return makeError(
        "@{0} has no block or matmul with weights of static shape to tune",
        entry.getName());

  SilenceRemarks silence(entry.getContext());
  llvm::StringMap<ArrayAttr> schedulesByText;
  for (BlockOpInterface op : ops) {
    ArrayAttr &schedules =
        schedulesByText[llvm::formatv("{0}", *extractBlock(op)).str()];
    if (!schedules)
      if (Error error = tuneBlock(op, options, target->getHost(), progress)
                            .moveInto(schedules))
        return error;
    op.setSchedulesAttr(schedules);
    op->removeAttr(kTunedForPanelsAttr);
    if (options.compile.prepareWeights)
      op->setAttr(kTunedForPanelsAttr, UnitAttr::get(op.getContext()));
  }
  return Error::success();
}
