//===- Rewrite.cpp - From a match to a glu op -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite.h"

#include "Reshaper.h"
#include "Sizes.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
class Rewriter {
public:
  Rewriter(Dataflow &flow, Match &match)
      : flow(flow), match(match), result(match.stages.back().result),
        b(match.loc, result.value.getDefiningOp()), shapes(b, flow) {}

  Value run();

private:
  bool hasResultTokens(const View &view, Axis last) const;
  bool canKeepTokenDims() const;

  View unstack(View view);
  Value prepare(const View &view, Axes order);
  Weight prepareWeight(const View &view);
  Weight prepareWeight(const Decoding &decoding);
  Extra prepareExtra(const View &view, Extent extent);
  SmallVector<Projection, 2> prepareProjections();

  OpFoldResult countRoutedTokens();
  Value preparePerToken(const View &view, ArrayRef<Axis> inner);
  Value preparePerChoice(const View &view);
  Value prepareRoute(Value ofRow);

  Value createOp(Value input, ArrayRef<Projection> projections, Value init);
  Value createBatchLoop(Value input, MutableArrayRef<Projection> projections,
                        Value init);

  Dataflow &flow;
  Match &match;
  View result;
  ImplicitLocOpBuilder b;
  Reshaper shapes;
  /// Otherwise the op gets at most one dimension of tokens.
  bool keepsTokenDims = false;
};
} // namespace

/// Whether `view` is the result's leading dimensions, then one for `last`.
bool Rewriter::hasResultTokens(const View &view, Axis last) const {
  size_t rank = result.axes.size();
  if (rank == 0 || view.axes.size() != rank)
    return false;
  Axes plain(rank, Axis::Token);
  plain.back() = last;
  return view.hasLabels(plain) &&
         llvm::all_of(llvm::seq(rank - 1), [&](int64_t dim) {
           return isSameSize(flow, view.value, dim, result.value, dim);
         });
}

bool Rewriter::canKeepTokenDims() const {
  for (const Stage &stage : match.stages)
    for (const View &extra : stage.extras)
      if (extra.has(Axis::Token) &&
          !(extra.has(Axis::Unit) && hasResultTokens(extra, Axis::Unit)))
        return false;
  return hasResultTokens(result, Axis::Unit) &&
         hasResultTokens(match.input, Axis::Feature);
}

/// The tensor of `view` in `order`, after the batch if it has one.
Value Rewriter::prepare(const View &view, Axes order) {
  if (keepsTokenDims && llvm::is_contained(order, Axis::Token))
    return view.value;
  if (view.has(Axis::Batch))
    order.insert(order.begin(), Axis::Batch);
  return shapes.flatten(view, order);
}

static std::optional<Part> getPart(const View &view) {
  int64_t units = view.getSize(Axis::Unit);
  if (!view.window || view.window == Window{0, 1, units})
    return Part::Whole;
  if (units % 2 != 0)
    return std::nullopt;
  int64_t half = units / 2;
  for (auto [part, window] :
       {std::pair(Part::FirstHalf, Window{0, 1, half}),
        std::pair(Part::SecondHalf, Window{half, 1, half}),
        std::pair(Part::Even, Window{0, 2, half}),
        std::pair(Part::Odd, Window{1, 2, half})})
    if (view.window == window)
      return part;
  return std::nullopt;
}

/// Takes one matrix out of a stack such as `[2, features, units]`, which could
/// not be flattened without a transpose.
View Rewriter::unstack(View view) {
  SmallVector<int64_t> dims = view.getDims(Axis::Unit);
  if (!view.window || dims.size() != 2 || dims[0] + 1 == dims[1])
    return view;
  auto [offset, stride, count] = *view.window;
  if (stride != 1 || count != view.getShape()[dims[1]] || offset % count != 0)
    return view;
  return {shapes.slice(view.value, dims[0], {offset / count, 1, 1}), view.axes};
}

Weight Rewriter::prepareWeight(const View &view) {
  Axes inOut{Axis::Feature, Axis::Unit}, outIn{Axis::Unit, Axis::Feature};
  bool isInOut = view.isOrdered(inOut) && view.axes != outIn;
  Value matrix = prepare(view, isInOut ? inOut : outIn);
  std::optional<Part> part = getPart(view);
  if (!part)
    matrix =
        shapes.slice(matrix, view.has(Axis::Batch) + isInOut, *view.window);
  return {matrix,
          LayoutAttr::get(b.getContext(), isInOut ? Order::InOut : Order::OutIn,
                          part.value_or(Part::Whole))};
}

Weight Rewriter::prepareWeight(const Decoding &decoding) {
  SmallVector<View> views = buildOperands(b, decoding);
  // The layout has one part for the codes and the factors.
  std::optional<Part> part = getPart(views.front());
  if (!llvm::all_equal(llvm::map_range(views, getPart)))
    part.reset();
  bool isInOut = views.front().axes.back() == Axis::Unit;
  auto tensors = llvm::map_to_vector(views, [&](const View &view) {
    if (part || getPart(view) == Part::Whole)
      return view.value;
    return shapes.slice(view.value, view.has(Axis::Batch) + isInOut,
                        *view.window);
  });
  Weight weight{
      tensors.front(),
      LayoutAttr::get(b.getContext(), isInOut ? Order::InOut : Order::OutIn,
                      part.value_or(Part::Whole), decoding.quantization)};
  llvm::append_range(weight.factors, llvm::drop_begin(tensors));
  return weight;
}

Extra Rewriter::prepareExtra(const View &view, Extent extent) {
  Extra extra{nullptr, extent};
  if (extra.variesByChoice())
    extra.value = preparePerChoice(view);
  else if (match.mixture && extra.variesByToken())
    extra.value =
        preparePerToken(view, extra.variesByUnit() ? Axes{Axis::Unit} : Axes());
  else if (extra.variesByExpert())
    extra.value = prepare(view, {Axis::Unit});
  else
    extra.value =
        prepare(view, extra.selectDims<Axis>({Axis::Token, Axis::Unit}));
  if (view.window)
    extra.value = shapes.slice(
        extra.value, cast<ShapedType>(extra.value.getType()).getRank() - 1,
        *view.window);
  return extra;
}

SmallVector<Projection, 2> Rewriter::prepareProjections() {
  SmallVector<Projection, 2> projections;
  ArrayRef<DecodingFinding> decodings = match.decodings;
  size_t extras = 0;
  for (const Stage &stage : match.stages) {
    Projection &projection = projections.emplace_back();
    for (const View &weight : stage.weights) {
      const std::optional<Decoding> &decoding =
          decodings.consume_front().decoding;
      projection.weights.push_back(decoding ? prepareWeight(*decoding)
                                            : prepareWeight(unstack(weight)));
    }
    for (const View &extra : stage.extras)
      projection.extras.push_back(prepareExtra(
          extra, match.mixture ? match.mixture->extents[extras++]
                               : getExtent(extra.has(Axis::Token),
                                           extra.has(Axis::Unit))));
  }
  return projections;
}

OpFoldResult Rewriter::countRoutedTokens() {
  return shapes.getSize(result.value, result.getDims(Axis::Batch));
}

/// The rows of a mixture's `view` as one for each token, followed by `inner`.
Value Rewriter::preparePerToken(const View &view, ArrayRef<Axis> inner) {
  Axes order{Axis::Batch};
  llvm::append_range(order, inner);
  return shapes.repeatRows(shapes.flatten(view, order),
                           view.has(Axis::Batch)
                               ? b.getIndexAttr(view.run / result.run)
                               : countRoutedTokens());
}

/// The rows of a mixture's `view` as tokens x choices.
Value Rewriter::preparePerChoice(const View &view) {
  ArrayRef<int64_t> shape = view.getShape();
  if (view.run == 1 && shape.size() == 2 && shape[1] == result.run)
    return view.value;
  Value rows = shapes.repeatRows(shapes.flatten(view, Axis::Batch),
                                 b.getIndexAttr(view.run));
  auto type = cast<RankedTensorType>(rows.getType());
  SmallVector<OpFoldResult> sizes{
      type.hasStaticShape()
          ? OpFoldResult(b.getIndexAttr(type.getDimSize(0) / result.run))
          : getValueOrCreateConstantIndexOp(b, b.getLoc(), countRoutedTokens()),
      b.getIndexAttr(result.run)};
  return tensor::ExpandShapeOp::create(
      b, type.clone(decomposeMixedValues(sizes).first), rows,
      ArrayRef<ReassociationIndices>{{0, 1}}, sizes);
}

/// The tensor of tokens x choices that holds a value of the mixture's formula.
Value Rewriter::prepareRoute(Value ofRow) {
  const Formula &formula = *match.mixture->formula;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  AffineMap rows = b.getMultiDimIdentityMap(2);
  for (Value input : Formula::getInputs(ofRow)) {
    View view = *formula.getRead(input)->getView();
    bool byRow = view.has(Axis::Batch);
    inputs.push_back(byRow ? preparePerChoice(view) : shapes.flatten(view, {}));
    if (byRow && input == ofRow)
      return inputs.back();
    maps.push_back(byRow ? rows : rows.dropResults({0, 1}));
  }
  maps.push_back(rows);
  Value init = tensor::EmptyOp::create(
      b,
      ArrayRef<OpFoldResult>{countRoutedTokens(), b.getIndexAttr(result.run)},
      ofRow.getType());
  auto buildBody = [&](OpBuilder &nested, Location loc, ValueRange arguments) {
    linalg::YieldOp::create(nested, loc,
                            formula.emit(nested, ofRow, arguments.drop_back()));
  };
  SmallVector<utils::IteratorType> kinds(2, utils::IteratorType::parallel);
  return linalg::GenericOp::create(b, init.getType(), inputs, init, maps, kinds,
                                   buildBody)
      .getResult(0);
}

Value Rewriter::createOp(Value input, ArrayRef<Projection> projections,
                         Value init) {
  Operation *op;
  if (const std::optional<Mixture> &mixture = match.mixture) {
    Value experts = prepareRoute(mixture->expert);
    Value weights = prepareRoute(mixture->weight);
    op = MoeOp::create(b, input, experts, weights, projections[0],
                       projections[1], init);
  } else if (projections.size() == 2) {
    op = FfnOp::create(b, input, projections[0], projections[1], init);
  } else {
    op = GatedMatmulOp::create(b, input, projections[0], init);
  }
  for (auto [region, stage] : llvm::zip_equal(op->getRegions(), match.stages))
    region.push_back(stage.body.release());
  return op->getResult(0);
}

Value Rewriter::createBatchLoop(Value input,
                                MutableArrayRef<Projection> projections,
                                Value init) {
  auto buildBody = [&](OpBuilder &nested, Location, Value batch,
                       ValueRange outputs) {
    OpBuilder::InsertionGuard guard(b);
    b.restoreInsertionPoint(nested.saveInsertionPoint());
    auto select = [&](Value tensor, int64_t run) {
      auto type = cast<RankedTensorType>(tensor.getType());
      SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
      SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
      SmallVector<OpFoldResult> sizes{b.getIndexAttr(1)};
      offsets[0] = run == 1
                       ? batch
                       : arith::DivUIOp::create(
                             b, batch, arith::ConstantIndexOp::create(b, run));
      for (int64_t dim : llvm::seq<int64_t>(1, type.getRank()))
        sizes.push_back(shapes.getSize(tensor, dim));
      return tensor::ExtractSliceOp::create(
          b, type.clone(type.getShape().drop_front()), tensor, offsets, sizes,
          strides);
    };
    for (auto [projection, stage] : llvm::zip(projections, match.stages)) {
      for (auto [weight, view] : llvm::zip(projection.weights, stage.weights))
        if (view.has(Axis::Batch)) {
          weight.value = select(weight.value, view.run);
          for (Value &factor : weight.factors)
            factor = select(factor, view.run);
        }
      for (auto [extra, view] : llvm::zip(projection.extras, stage.extras))
        if (view.has(Axis::Batch))
          extra.value = select(extra.value, view.run);
    }
    if (match.input.has(Axis::Batch))
      input = select(input, match.input.run);
    tensor::ExtractSliceOp slot = select(outputs[0], 1);
    Value inserted = tensor::InsertSliceOp::create(
        b, createOp(input, projections, slot), outputs[0],
        slot.getMixedOffsets(), slot.getMixedSizes(), slot.getMixedStrides());
    scf::YieldOp::create(b, inserted);
  };
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  return scf::ForOp::create(b, zero, buildSize(b, flow, init, 0), one, init,
                            buildBody)
      .getResult(0);
}

Value Rewriter::run() {
  keepsTokenDims = !match.mixture && canKeepTokenDims();
  Value input = match.mixture
                    ? preparePerToken(match.input, Axis::Feature)
                    : prepare(match.input, {Axis::Token, Axis::Feature});
  SmallVector<Projection, 2> projections = prepareProjections();

  SmallVector<OpFoldResult> sizes;
  if (keepsTokenDims) {
    for (int64_t dim : llvm::seq(result.axes.size()))
      sizes.push_back(shapes.getSize(result.value, dim));
    return createOp(input, projections,
                    tensor::EmptyOp::create(b, sizes, result.getElementType()));
  }
  Axes order{match.mixture ? Axis::Batch : Axis::Token, Axis::Unit};
  bool isBatched = !match.mixture && result.has(Axis::Batch);
  if (isBatched)
    order.insert(order.begin(), Axis::Batch);
  for (Axis axis : order)
    sizes.push_back(shapes.getSize(result.value, result.getDims(axis)));
  Value init = tensor::EmptyOp::create(b, sizes, result.getElementType());
  return shapes.unflatten(isBatched ? createBatchLoop(input, projections, init)
                                    : createOp(input, projections, init),
                          order, result);
}

void glu::rewrite(Dataflow &flow, Match match) {
  Value replacement = Rewriter(flow, match).run();
  match.stages.back().result.value.replaceAllUsesWith(replacement);
  if (match.mixture)
    for (Operation *gather : match.mixture->asserters)
      flow.waiveAsserts(gather);
  flow.eraseUnread(match.covered);
}
