//===- Contraction.cpp - Linalg ops that are projections ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contraction.h"

#include "Dataflow.h"
#include "Gather.h"
#include "Sum.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::glu;

/// Whether `body` is `sum + lhs * rhs`, with nothing but widening between.
/// Upstream's test would let any unary op through, a negation too.
static bool isMultiplyAdd(Block &body) {
  auto add = body.getTerminator()->getOperand(0).getDefiningOp<arith::AddFOp>();
  Value sum = body.getArgument(2);
  if (!add || !llvm::is_contained(add.getOperands(), sum))
    return false;
  auto unwidened = [](Value value) {
    auto widened = value.getDefiningOp<arith::ExtFOp>();
    return widened ? widened.getIn() : value;
  };
  auto product = unwidened(add.getLhs() == sum ? add.getRhs() : add.getLhs())
                     .getDefiningOp<arith::MulFOp>();
  if (!product)
    return false;
  std::array factors{unwidened(product.getLhs()), unwidened(product.getRhs())};
  return std::is_permutation(factors.begin(), factors.end(), body.args_begin());
}

bool Contraction::isCandidate(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  auto isDense = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.getEncoding();
  };
  return structured && structured.getNumDpsInputs() == 2 &&
         structured.getNumDpsInits() == 1 &&
         llvm::all_of(op->getOperandTypes(), isDense) &&
         structured.getNumReductionLoops() > 0 &&
         structured.getIndexingMapsArray()[2].isProjectedPermutation() &&
         isMultiplyAdd(*structured.getBlock()) && isMemoryEffectFree(op);
}

unsigned Contraction::getUsualWeight(Operation *candidate) {
  SmallVector<AffineMap> maps =
      cast<linalg::LinalgOp>(candidate).getIndexingMapsArray();
  bool isConvolution = !maps[0].isProjectedPermutation();
  return isConvolution || maps[2].getNumResults() == 0 ||
         llvm::is_contained(maps[1].getResults(), maps[2].getResults().back());
}

static SmallVector<int64_t> getLoopSizes(linalg::LinalgOp op) {
  SmallVector<int64_t> sizes(op.getNumLoops(), ShapedType::kDynamic);
  for (OpOperand &operand : op->getOpOperands())
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   op.getShape(&operand)))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && ShapedType::isStatic(size))
        sizes[loop.getPosition()] = size;
  return sizes;
}

/// Labels the loops by the operands that they index. One that indexes all three
/// gets the label `shared`, and the loop over the `choices` joins the batch.
static std::optional<Contraction>
labelLoops(Dataflow &flow, linalg::LinalgOp op, unsigned weightOperand,
           Axis shared, std::optional<unsigned> choices = std::nullopt) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<int64_t> sizes = getLoopSizes(op);
  unsigned inputOperand = 1 - weightOperand;

  LoopNest nest;
  View result{op->getResult(0), {}};
  for (unsigned dim : llvm::seq(maps[2].getNumResults())) {
    unsigned loop = maps[2].getDimPosition(dim);
    bool inInput = maps[inputOperand].isFunctionOfDim(loop);
    bool inWeight = maps[weightOperand].isFunctionOfDim(loop);
    result.axes.push_back(!inWeight                    ? Axis::Token
                          : inInput || loop == choices ? shared
                                                       : Axis::Unit);
    nest.add(loop, result.axes.back(), sizes[loop]);
  }
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!maps[2].isFunctionOfDim(loop))
      nest.add(loop, loop == choices ? Axis::Batch : Axis::Feature,
               sizes[loop]);

  auto view = [&](unsigned operand) {
    return nest.viewOperand(flow, result, op->getOperand(operand),
                            maps[operand]);
  };
  std::optional<View> input = view(inputOperand), weight = view(weightOperand);
  if (!input || input->isRepeated(Axis::Token) ||
      input->isRepeated(Axis::Feature))
    return std::nullopt;
  // Under the label `Token` the weight has only some of the tokens' loops.
  if (shared == Axis::Batch && (!weight || weight->isRepeated(Axis::Feature) ||
                                weight->has(Axis::Token)))
    return std::nullopt;
  if (choices && !maps[2].isFunctionOfDim(*choices))
    result.run = sizes[*choices];
  return Contraction{op, result, *input, weight.value_or(View())};
}

/// By the indexing maps, a token's choices look like the outer of two loops of
/// units, as in `einsum("td,tkdf->tkf")`, or of features. They are choices if
/// each has its own expert.
static std::optional<Contraction> labelChoices(Dataflow &flow,
                                               linalg::LinalgOp op,
                                               unsigned weightOperand,
                                               Axis lookalike) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (!maps[weightOperand].isProjectedPermutation())
    return std::nullopt;
  SmallVector<int64_t> sizes = getLoopSizes(op);
  AffineMap lacking = maps[lookalike == Axis::Unit ? 1 - weightOperand : 2];
  SmallVector<unsigned> loops;
  for (unsigned dim : llvm::seq(maps[weightOperand].getNumResults()))
    if (unsigned loop = maps[weightOperand].getDimPosition(dim);
        sizes[loop] != 1 && !lacking.isFunctionOfDim(loop))
      loops.push_back(loop);
  if (loops.size() < 2 || sizes[loops.front()] < 1)
    return std::nullopt;
  std::optional<Contraction> routed =
      labelLoops(flow, op, weightOperand, Axis::Batch, loops.front());
  return routed && isGathered(flow, routed->weight) ? routed : std::nullopt;
}

/// The nearest source of `view` in which `axis` has several dimensions.
static std::optional<View> findUnmerged(Dataflow &flow, const View &view,
                                        Axis axis) {
  for (const View &source : getSources(flow, view))
    if (source.getDims(axis).size() > 1)
      return source;
  return std::nullopt;
}

/// The view of the `tensor.expand_shape` that alone reads `sums`.
static std::optional<View> findExpanded(Dataflow &flow, const View &sums) {
  OpOperand *use = findOnlyRead(sums.value);
  if (!use)
    return std::nullopt;
  auto expand = dyn_cast<tensor::ExpandShapeOp>(use->getOwner());
  if (!expand || !flow.isOriginal(expand) ||
      expand->getBlock() != sums.value.getDefiningOp()->getBlock() ||
      !startsFromZero(flow, sums))
    return std::nullopt;
  View expanded{expand, {}};
  for (auto [axis, group] :
       llvm::zip(sums.axes, expand.getReassociationIndices()))
    expanded.axes.append(group.size(), axis);
  return expanded;
}

/// Makes one of the dimensions of `axis` the innermost of the batch.
static std::optional<View> joinBatch(View view, Axis axis, size_t which) {
  int64_t dim = view.getDims(axis)[which];
  if (view.run != 1 || view.isRepeated(Axis::Batch) || view.window ||
      (view.has(Axis::Batch) && view.getDims(Axis::Batch).back() > dim))
    return std::nullopt;
  view.axes[dim] = Axis::Batch;
  return view;
}

/// PyTorch's `einsum` merges the choices with their `lookalike` into one
/// dimension of a `batch_matmul`. The reshapes around that tell them apart.
static std::optional<Contraction>
unmergeChoices(Dataflow &flow, const Contraction &merged, Axis lookalike) {
  if (merged.result.has(Axis::Token))
    return std::nullopt;
  bool isUp = lookalike == Axis::Unit;
  std::optional<View> weight = findUnmerged(flow, merged.weight, lookalike);
  std::optional<View> other = isUp
                                  ? findExpanded(flow, merged.result)
                                  : findUnmerged(flow, merged.input, lookalike);
  if (!weight || !other || weight->getSize(lookalike) < 1 ||
      weight->getSizes(lookalike) != other->getSizes(lookalike))
    return std::nullopt;

  for (auto [which, choices] : llvm::enumerate(weight->getSizes(lookalike))) {
    std::optional<View> matrices = joinBatch(*weight, lookalike, which);
    std::optional<View> rows = joinBatch(*other, lookalike, which);
    if (!matrices || !rows || !isGathered(flow, *matrices))
      continue;
    Contraction routed = merged;
    routed.weight = *matrices;
    (isUp ? routed.result : routed.input) = *rows;
    if (!isUp)
      routed.result.run = choices;
    else if (routed.input.has(Axis::Batch))
      routed.input.run *= choices;
    else
      routed.input.repeats.set(llvm::to_underlying(Axis::Batch));
    return routed;
  }
  return std::nullopt;
}

std::optional<Contraction> Contraction::matchCombining(Dataflow &flow,
                                                       Operation *candidate,
                                                       unsigned weightOperand) {
  auto op = cast<linalg::LinalgOp>(candidate);
  if (auto routed = labelChoices(flow, op, weightOperand, Axis::Feature))
    return routed;
  std::optional<Contraction> batched =
      labelLoops(flow, op, weightOperand, Axis::Batch);
  return batched ? unmergeChoices(flow, *batched, Axis::Feature) : std::nullopt;
}

std::optional<Contraction> Contraction::match(Dataflow &flow,
                                              Operation *candidate,
                                              unsigned weightOperand) {
  auto op = cast<linalg::LinalgOp>(candidate);
  if (auto routed = labelChoices(flow, op, weightOperand, Axis::Unit))
    return routed;
  std::optional<Contraction> batched =
      labelLoops(flow, op, weightOperand, Axis::Batch);
  if (!batched)
    return std::nullopt;
  if (auto routed = unmergeChoices(flow, *batched, Axis::Unit))
    return routed;
  if (batched->getMatrix(flow, std::nullopt).has(Axis::Batch)) {
    // A batch is sliced, and upstream takes no slice of an empty dimension.
    bool isEmpty = llvm::is_contained(getLoopSizes(op), 0);
    return isEmpty ? std::nullopt : batched;
  }
  // One weight serves the whole batch, which is therefore more tokens.
  std::optional<Contraction> plain =
      labelLoops(flow, op, weightOperand, Axis::Token);
  if (!plain)
    return batched;
  plain->weight = batched->weight;
  return plain;
}

Value Contraction::getAccumulator() const {
  return result.value == op->getResult(0) ? op->getOperand(2) : nullptr;
}

SmallVector<View> Contraction::getInputSources(Dataflow &flow) const {
  SmallVector<View> sources = getSources(flow, input);
  sources.erase(llvm::find_if(llvm::drop_begin(sources),
                              [&](const View &source) {
                                return source.isRepeated(Axis::Token) ||
                                       source.isRepeated(Axis::Feature) ||
                                       source.has(Axis::Unit) ||
                                       source.axes.empty();
                              }),
                sources.end());
  return sources;
}

View Contraction::getMatrix(Dataflow &flow,
                            std::optional<Window> window) const {
  View units = weight;
  units.window = window;
  SmallVector<View> sources = getSources(flow, units);
  llvm::erase_if(sources, [](const View &source) {
    return source.isRepeated(Axis::Unit) || source.isRepeated(Axis::Feature) ||
           source.has(Axis::Token) || !isa<ShapedType>(source.value.getType());
  });
  return pickMatrix(sources);
}

bool Contraction::hasSameInput(Dataflow &flow, const Contraction &other) const {
  View mine = getInputSources(flow).back();
  View theirs = other.getInputSources(flow).back();
  return isSameValue(mine.value, theirs.value) && mine.hasLabels(theirs.axes) &&
         mine.run == theirs.run;
}
