//===- Mixture.cpp - Blocks whose matrices are gathered -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Mixture.h"

#include "Gather.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// `value` where `condition` equals `isKeptIf`, and otherwise zero.
struct Mask {
  Value condition, value;
  bool isKeptIf;
};

/// What the last stage yields, as `mask(weight * output)`. All are values of
/// its body; only `output` depends on the unit, and only it must be there.
struct WeightedOutput {
  Value output, weight;
  std::optional<Mask> mask;
};

class MixtureMatcher {
public:
  MixtureMatcher(Dataflow &flow, Stage &hidden, Stage &last)
      : flow(flow), hidden(hidden), last(last), choices(last.result.run),
        formula(std::make_unique<Formula>(last.result.value.getLoc())) {}

  OrObstacle<Mixture> run(const View &input);

private:
  std::optional<Obstacle> matchMatrices();
  std::optional<Obstacle> matchExtra(const View &extra);
  bool hasSameExperts(const Gather &gather) const;
  void accept(const Gather &gather);

  const View *getExtra(Value argument) const;
  bool variesOnlyByRow(Value scalar) const;
  WeightedOutput splitOutput() const;
  Value readRow(Value scalar);
  Value traceRow(Value scalar);
  std::optional<Mask> findSentinel(Value weight);
  Value select(const Mask &mask, Value kept, TypedAttr otherwise);
  std::pair<Value, Value> describeRoute(const WeightedOutput &split);
  bool canBuild(Value ofRow) const;

  bool isSharedByChoices(const View &view) const {
    return !view.has(Axis::Batch) || view.run % choices == 0;
  }

  Dataflow &flow;
  Stage &hidden, &last;
  int64_t choices;
  std::unique_ptr<Formula> formula;
  /// Those of the down projection, with the asserts of all.
  Lookup lookup;
  Value isValid;
  /// What takes the place of each weight, and then of each extra.
  SmallVector<View> operands;
  SmallVector<DecodingFinding, 0> decodings;
  SmallVector<Extent> extents;
};
} // namespace

static std::optional<Mask> matchMask(Value value) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  if (select && matchPattern(select.getFalseValue(), m_AnyZeroFloat()))
    return Mask{select.getCondition(), select.getTrueValue(), true};
  if (select && matchPattern(select.getTrueValue(), m_AnyZeroFloat()))
    return Mask{select.getCondition(), select.getFalseValue(), false};
  return std::nullopt;
}

/// Whether `output` is sure to be NaN if the sum of its stage is.
static bool spreadsNaN(Value output) {
  Block *body = output.getParentBlock();
  DenseSet<Value> spread{body->getArgument(0)};
  for (Operation &op : *body)
    if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
            arith::NegFOp>(op) &&
        llvm::any_of(op.getOperands(),
                     [&](Value x) { return spread.contains(x); }))
      spread.insert(op.getResult(0));
  return spread.contains(output);
}

/// Where the down projection's matrix is NaN, it does not matter what the other
/// gathers hold.
bool MixtureMatcher::hasSameExperts(const Gather &gather) const {
  return gather.lookup.index == lookup.index &&
         gather.lookup.count == lookup.count &&
         (!gather.isValid || gather.isValid == isValid);
}

void MixtureMatcher::accept(const Gather &gather) {
  operands.push_back(gather.stack);
  lookup.conditions.append(gather.lookup.conditions);
  lookup.asserters.append(gather.lookup.asserters);
}

std::optional<Obstacle> MixtureMatcher::matchMatrices() {
  SmallVector<Gather, 3> gathers;
  for (const View &weight : llvm::concat<View>(hidden.weights, last.weights)) {
    std::optional<Gather> gather = matchGather(flow, *formula, weight);
    if (!gather)
      return Obstacle{"a matrix is not gathered from a stack of matrices",
                      weight.value.getLoc()};
    gathers.push_back(std::move(*gather));
  }
  lookup = gathers.back().lookup;
  isValid = gathers.back().isValid;
  for (Gather &gather : gathers) {
    if (!hasSameExperts(gather))
      return Obstacle{gather.lookup.count == lookup.count
                          ? "the matrices are gathered with different indices"
                          : "the stacks hold different numbers of experts",
                      gather.stack.value.getLoc()};
    accept(gather);
    decodings.push_back(
        gather.decoding
            ? DecodingFinding{std::move(gather.decoding), std::nullopt}
            : matchDecoding(flow, gather.stack));
  }
  return std::nullopt;
}

std::optional<Obstacle> MixtureMatcher::matchExtra(const View &extra) {
  bool byRow = extra.has(Axis::Batch), byUnit = extra.has(Axis::Unit);
  if (std::optional<Gather> gather =
          byUnit ? matchGather(flow, *formula, extra) : std::nullopt;
      gather && hasSameExperts(*gather)) {
    accept(*gather);
    extents.push_back(Extent::PerExpertUnit);
    return std::nullopt;
  }
  if (!isKernelType(extra.getElementType()))
    return Obstacle{"the result of each choice depends on integers",
                    extra.value.getLoc()};
  if (byUnit && !isSharedByChoices(extra))
    return Obstacle{"an operand differs for each choice and each unit",
                    extra.value.getLoc()};
  operands.push_back(extra);
  extents.push_back(isSharedByChoices(extra) ? getExtent(byRow, byUnit)
                                             : Extent::PerChoice);
  return std::nullopt;
}

/// The extra behind an argument of the last stage's body; null for its sum.
const View *MixtureMatcher::getExtra(Value argument) const {
  unsigned number = cast<BlockArgument>(argument).getArgNumber();
  return number == 0 ? nullptr : &last.extras[number - 1];
}

bool MixtureMatcher::variesOnlyByRow(Value scalar) const {
  return llvm::all_of(Formula::getInputs(scalar), [&](Value argument) {
    const View *extra = getExtra(argument);
    return extra && !extra->has(Axis::Unit);
  });
}

WeightedOutput MixtureMatcher::splitOutput() const {
  WeightedOutput split{last.body->back().getOperand(0), nullptr, std::nullopt};
  if (!split.output.getType().isF32())
    split.output = split.output.getDefiningOp<arith::TruncFOp>().getIn();
  if (std::optional<Mask> mask = matchMask(split.output);
      mask && variesOnlyByRow(mask->condition)) {
    split.mask = mask;
    split.output = mask->value;
  }
  if (auto product = split.output.getDefiningOp<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (variesOnlyByRow(product.getOperand(side))) {
        split.weight = product.getOperand(side);
        split.output = product.getOperand(1 - side);
      }
  return split;
}

/// A value of the last stage's body in the formula, from its extras as they
/// are.
Value MixtureMatcher::readRow(Value scalar) {
  return formula->import(scalar, [&](BlockArgument argument) {
    const View &extra = *getExtra(argument);
    return formula->read({extra.value, locate(extra, /*areRows=*/true)},
                         argument.getType());
  });
}

/// The same from what its extras are computed from. May be null.
Value MixtureMatcher::traceRow(Value scalar) {
  return formula->import(scalar, [&](BlockArgument argument) {
    const View &extra = *getExtra(argument);
    Lookup unused;
    return traceElement(flow, *formula, extra.value,
                        locate(extra, /*areRows=*/true), &unused);
  });
}

/// The mask by which a row's index sets its `weight` to zero. That is how
/// programs say "no expert", as they must gather some matrix for every row.
std::optional<Mask> MixtureMatcher::findSentinel(Value weight) {
  weight = traceRow(weight);
  while (weight && isa_and_present<arith::ExtFOp, arith::TruncFOp>(
                       weight.getDefiningOp()))
    weight = weight.getDefiningOp()->getOperand(0);
  std::optional<Mask> mask = weight ? matchMask(weight) : std::nullopt;
  if (!mask ||
      Formula::getInputs(mask->condition) != Formula::getInputs(lookup.index))
    return std::nullopt;
  return mask;
}

Value MixtureMatcher::select(const Mask &mask, Value kept,
                             TypedAttr otherwise) {
  Value other = formula->getConstant(otherwise);
  return mask.isKeptIf
             ? formula->create<arith::SelectOp>(mask.condition, kept, other)
             : formula->create<arith::SelectOp>(mask.condition, other, kept);
}

/// The index and the weight of a row, as the op takes them.
std::pair<Value, Value>
MixtureMatcher::describeRoute(const WeightedOutput &split) {
  Builder b(split.output.getContext());
  Value expert = lookup.index;
  if (auto cast = expert.getDefiningOp<arith::IndexCastOp>();
      cast && (cast.getIn().getType().isInteger(32) ||
               cast.getIn().getType().isInteger(64)))
    expert = cast.getIn();
  else
    expert = formula->create<arith::IndexCastOp>(b.getI64Type(), expert);
  TypedAttr none = b.getIntegerAttr(expert.getType(), lookup.count);
  Value weight = split.weight ? readRow(split.weight)
                              : formula->getConstant(b.getF32FloatAttr(1));

  if (isValid) {
    weight = select({isValid, nullptr, true}, weight,
                    b.getF32FloatAttr(std::numeric_limits<float>::quiet_NaN()));
  } else if (split.weight) {
    if (std::optional<Mask> sentinel = findSentinel(split.weight))
      expert = select(*sentinel, expert, none);
  }
  if (std::optional<Mask> mask = split.mask) {
    mask->condition = readRow(mask->condition);
    expert = select(*mask, expert, none);
    weight = select(*mask, weight, b.getF32FloatAttr(0));
  }
  // The op fails on a negative index, where the program's assert would have.
  for (Value condition :
       llvm::SetVector<Value>(llvm::from_range, lookup.conditions))
    expert = select({condition, nullptr, true}, expert,
                    b.getIntegerAttr(expert.getType(), -1));
  if (auto widened = weight.getDefiningOp<arith::ExtFOp>();
      widened && isKernelType(widened.getIn().getType()))
    weight = widened.getIn();
  return {expert, weight};
}

/// Whether all that `ofRow` reads is a tensor of just the rows, or of runs of
/// them, or one number.
bool MixtureMatcher::canBuild(Value ofRow) const {
  int64_t tokens = last.result.getSize(Axis::Batch);
  return llvm::all_of(Formula::getInputs(ofRow), [&](Value input) {
    std::optional<View> view = formula->getRead(input)->getView();
    if (!view || !view->has(Axis::Batch))
      return view.has_value();
    int64_t runs = view->getSize(Axis::Batch);
    return ShapedType::isDynamic(runs) || ShapedType::isDynamic(tokens) ||
           runs * view->run == tokens * choices;
  });
}

/// Makes the body of `stage` yield `output`, and drops what only the rest
/// needed.
static void trim(Stage &stage, Value output) {
  Block &body = *stage.body;
  body.back().setOperand(0, output);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(body))))
    if (op.use_empty())
      op.erase();
  for (size_t extra : llvm::reverse(llvm::seq(stage.extras.size())))
    if (body.getArgument(1 + extra).use_empty()) {
      body.eraseArgument(1 + extra);
      stage.extras.erase(&stage.extras[extra]);
    }
}

OrObstacle<Mixture> MixtureMatcher::run(const View &input) {
  Location loc = last.result.value.getLoc();
  if (last.result.has(Axis::Token))
    return Obstacle{"several tokens share one choice of an expert", loc};
  if (std::optional<Obstacle> obstacle = matchMatrices())
    return *obstacle;
  if (!isSharedByChoices(input))
    return Obstacle{"the choices of a token have different inputs",
                    input.value.getLoc()};

  WeightedOutput split = splitOutput();
  if (isValid && !spreadsNaN(split.output))
    return Obstacle{"the epilogue may hide the NaN of an index out of range",
                    loc};
  SmallVector<const View *> extras =
      llvm::to_vector_of<const View *>(llvm::make_pointer_range(hidden.extras));
  SmallVector<Value> needed = Formula::getInputs(split.output);
  for (Value argument : last.body->getArguments().drop_front())
    if (llvm::is_contained(needed, argument))
      extras.push_back(getExtra(argument));
  for (const View *extra : extras)
    if (std::optional<Obstacle> obstacle = matchExtra(*extra))
      return *obstacle;
  auto [expert, weight] = describeRoute(split);
  if (!canBuild(expert) || !canBuild(weight))
    return Obstacle{"the routing is not read choice by choice", loc};

  trim(last, split.output);
  for (auto [view, operand] :
       llvm::zip(llvm::concat<View>(hidden.weights, last.weights, hidden.extras,
                                    last.extras),
                 operands))
    view = operand;
  return Mixture{lookup.count,
                 choices,
                 std::move(formula),
                 expert,
                 weight,
                 std::move(decodings),
                 extents,
                 llvm::to_vector(lookup.asserters)};
}

OrObstacle<Mixture> glu::matchMixture(Dataflow &flow, const View &input,
                                      Stage &hidden, Stage &last) {
  return MixtureMatcher(flow, hidden, last).run(input);
}
