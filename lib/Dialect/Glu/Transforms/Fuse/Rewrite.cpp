//===- Rewrite.cpp - From a match to a glu op -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewrite.h"

#include "Sizes.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
class Rewriter {
public:
  Rewriter(Dataflow &flow, Match &match)
      : flow(flow), match(match), result(match.stages.back().result),
        b(match.loc, result.value.getDefiningOp()) {}

  Value run();

private:
  bool hasResultTokens(const View &view, Axis last) const;
  bool canKeepTokenDims() const;

  OpFoldResult getSize(Value tensor, ArrayRef<int64_t> dims);
  Value transpose(Value tensor, ArrayRef<int64_t> permutation);
  Value expand(Value flat, ArrayRef<Axis> axes, ArrayRef<OpFoldResult> sizes);
  Value flatten(const View &view, ArrayRef<Axis> order);
  Value unflatten(Value flat, ArrayRef<Axis> order);
  Value slice(Value tensor, int64_t dim, Window window);

  View unstack(View view);
  Value prepare(const View &view, Axes order);
  Weight prepareWeight(const View &view);
  Weight prepareWeight(const Decoding &decoding);
  Extra prepareExtra(const View &view);
  Value createOp(Value input, ArrayRef<Projection> projections, Value init);
  Value createBatchLoop(Value input, MutableArrayRef<Projection> projections,
                        Value init);

  Dataflow &flow;
  Match &match;
  View result;
  ImplicitLocOpBuilder b;
  /// Otherwise the op gets at most one dimension of tokens.
  bool keepsTokenDims = false;
};
} // namespace

/// Groups the neighbouring dimensions of each axis. Those of size 1 join in.
static SmallVector<ReassociationIndices> groupDims(ArrayRef<Axis> axes,
                                                   ArrayRef<int64_t> shape) {
  SmallVector<ReassociationIndices> groups(1);
  std::optional<Axis> current;
  for (auto [dim, axis, size] : llvm::enumerate(axes, shape)) {
    if (size != 1 && std::exchange(current, axis).value_or(axis) != axis)
      groups.emplace_back();
    groups.back().push_back(dim);
  }
  if (!current)
    groups.clear();
  return groups;
}

/// The permutation that puts the dimensions of `view` in `order`.
static SmallVector<int64_t> sortDims(const View &view, ArrayRef<Axis> order) {
  auto dims = llvm::to_vector(llvm::seq<int64_t>(view.axes.size()));
  if (!view.isOrdered(order))
    llvm::sort(dims, [&](int64_t lhs, int64_t rhs) {
      return std::pair(llvm::find(order, view.axes[lhs]), lhs) <
             std::pair(llvm::find(order, view.axes[rhs]), rhs);
    });
  return dims;
}

/// Leaves one dimension for each axis of `tensor` whose size is not 1.
static Value collapse(ImplicitLocOpBuilder &b, Value tensor,
                      ArrayRef<Axis> axes) {
  SmallVector<ReassociationIndices> groups =
      groupDims(axes, cast<ShapedType>(tensor.getType()).getShape());
  if (groups.size() == axes.size())
    return tensor;
  return tensor::CollapseShapeOp::create(b, tensor, groups);
}

/// An attribute exactly if the type of `tensor` has those sizes.
OpFoldResult Rewriter::getSize(Value tensor, ArrayRef<int64_t> dims) {
  auto shape = llvm::map_to_vector(dims, [&](int64_t dim) {
    return cast<ShapedType>(tensor.getType()).getDimSize(dim);
  });
  if (ShapedType::isDynamicShape(shape))
    return buildSize(b, flow, tensor, dims);
  return b.getIndexAttr(ShapedType::getNumElements(shape));
}

Value Rewriter::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  auto sizes = llvm::map_to_vector(
      permutation, [&](int64_t dim) { return getSize(tensor, dim); });
  Value init = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(b, tensor, init, permutation)
      ->getResult(0);
}

/// The reverse of `collapse`.
Value Rewriter::expand(Value flat, ArrayRef<Axis> axes,
                       ArrayRef<OpFoldResult> sizes) {
  auto type = cast<RankedTensorType>(flat.getType());
  if (type.getShape().size() == sizes.size())
    return flat;
  SmallVector<int64_t> shape = decomposeMixedValues(sizes).first;
  SmallVector<ReassociationIndices> groups = groupDims(axes, shape);
  // Upstream cannot lower an expansion into two dynamic sizes.
  if (llvm::all_of(groups, [&](const ReassociationIndices &group) {
        return llvm::count_if(group, [&](int64_t dim) {
                 return ShapedType::isDynamic(shape[dim]);
               }) < 2;
      }))
    return tensor::ExpandShapeOp::create(b, type.clone(shape), flat, groups,
                                         sizes);
  Value list = tensor::FromElementsOp::create(
      b, getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes));
  return tensor::ReshapeOp::create(b, type.clone(shape), flat, list);
}

/// The tensor of `view` with one dimension for each axis of `order`.
Value Rewriter::flatten(const View &view, ArrayRef<Axis> order) {
  if (llvm::equal(view.axes, order))
    return view.value;
  SmallVector<int64_t> permutation = sortDims(view, order);
  Value flat = collapse(b, transpose(view.value, permutation),
                        applyPermutation(view.axes, permutation));
  if (llvm::all_of(order, [&](Axis axis) { return view.has(axis); }))
    return flat;
  return expand(flat, order, llvm::map_to_vector(order, [&](Axis axis) {
                  return getSize(view.value, view.getDims(axis));
                }));
}

/// The reverse of `flatten`, for the result.
Value Rewriter::unflatten(Value flat, ArrayRef<Axis> order) {
  SmallVector<int64_t> permutation = sortDims(result, order);
  auto sizes = llvm::map_to_vector(
      permutation, [&](int64_t dim) { return getSize(result.value, dim); });
  Value sorted = expand(collapse(b, flat, order),
                        applyPermutation(result.axes, permutation), sizes);
  return transpose(sorted, invertPermutationVector(permutation));
}

Value Rewriter::slice(Value tensor, int64_t dim, Window window) {
  int64_t rank = cast<ShapedType>(tensor.getType()).getRank();
  SmallVector<OpFoldResult> offsets(rank, b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(rank, b.getIndexAttr(1));
  auto sizes = llvm::map_to_vector(
      llvm::seq(rank), [&](int64_t i) { return getSize(tensor, i); });
  offsets[dim] = b.getIndexAttr(window.offset);
  sizes[dim] = b.getIndexAttr(window.count);
  strides[dim] = b.getIndexAttr(window.stride);
  return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, strides);
}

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
  return flatten(view, order);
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
  return {slice(view.value, dims[0], {offset / count, 1, 1}), view.axes};
}

Weight Rewriter::prepareWeight(const View &view) {
  Axes inOut{Axis::Feature, Axis::Unit}, outIn{Axis::Unit, Axis::Feature};
  bool isInOut = view.isOrdered(inOut) && view.axes != outIn;
  Value matrix = prepare(view, isInOut ? inOut : outIn);
  std::optional<Part> part = getPart(view);
  if (!part)
    matrix = slice(matrix, view.has(Axis::Batch) + isInOut, *view.window);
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
    return slice(view.value, view.has(Axis::Batch) + isInOut, *view.window);
  });
  Weight weight{
      tensors.front(),
      LayoutAttr::get(b.getContext(), isInOut ? Order::InOut : Order::OutIn,
                      part.value_or(Part::Whole), decoding.quantization)};
  llvm::append_range(weight.factors, llvm::drop_begin(tensors));
  return weight;
}

Extra Rewriter::prepareExtra(const View &view) {
  bool byToken = view.has(Axis::Token), byUnit = view.has(Axis::Unit);
  Extra extra{nullptr, byToken
                           ? (byUnit ? Extent::PerElement : Extent::PerToken)
                           : (byUnit ? Extent::PerUnit : Extent::Uniform)};
  extra.value =
      prepare(view, extra.selectDims<Axis>({Axis::Token, Axis::Unit}));
  if (view.window)
    extra.value = slice(extra.value,
                        cast<ShapedType>(extra.value.getType()).getRank() - 1,
                        *view.window);
  return extra;
}

Value Rewriter::createOp(Value input, ArrayRef<Projection> projections,
                         Value init) {
  Operation *op =
      projections.size() == 1
          ? GatedMatmulOp::create(b, input, projections[0], init).getOperation()
          : FfnOp::create(b, input, projections[0], projections[1], init)
                .getOperation();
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
    auto select = [&](Value tensor) {
      auto type = cast<RankedTensorType>(tensor.getType());
      SmallVector<OpFoldResult> offsets(type.getRank(), b.getIndexAttr(0));
      SmallVector<OpFoldResult> strides(type.getRank(), b.getIndexAttr(1));
      SmallVector<OpFoldResult> sizes{b.getIndexAttr(1)};
      offsets[0] = batch;
      for (int64_t dim : llvm::seq<int64_t>(1, type.getRank()))
        sizes.push_back(getSize(tensor, dim));
      return tensor::ExtractSliceOp::create(
          b, type.clone(type.getShape().drop_front()), tensor, offsets, sizes,
          strides);
    };
    for (auto [projection, stage] : llvm::zip(projections, match.stages)) {
      for (auto [weight, view] : llvm::zip(projection.weights, stage.weights))
        if (view.has(Axis::Batch)) {
          weight.value = select(weight.value);
          for (Value &factor : weight.factors)
            factor = select(factor);
        }
      for (auto [extra, view] : llvm::zip(projection.extras, stage.extras))
        if (view.has(Axis::Batch))
          extra.value = select(extra.value);
    }
    if (match.input.has(Axis::Batch))
      input = select(input);
    tensor::ExtractSliceOp slot = select(outputs[0]);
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
  keepsTokenDims = canKeepTokenDims();
  Value input = prepare(match.input, {Axis::Token, Axis::Feature});
  SmallVector<Projection, 2> projections;
  ArrayRef<DecodingFinding> decodings = match.decodings;
  for (const Stage &stage : match.stages) {
    Projection &projection = projections.emplace_back();
    for (const View &weight : stage.weights) {
      const std::optional<Decoding> &decoding =
          decodings.consume_front().decoding;
      projection.weights.push_back(decoding ? prepareWeight(*decoding)
                                            : prepareWeight(unstack(weight)));
    }
    for (const View &extra : stage.extras)
      projection.extras.push_back(prepareExtra(extra));
  }

  SmallVector<OpFoldResult> sizes;
  if (keepsTokenDims) {
    for (int64_t dim : llvm::seq(result.axes.size()))
      sizes.push_back(getSize(result.value, dim));
    return createOp(input, projections,
                    tensor::EmptyOp::create(b, sizes, result.getElementType()));
  }
  Axes order{Axis::Token, Axis::Unit};
  bool isBatched = result.has(Axis::Batch);
  if (isBatched)
    order.insert(order.begin(), Axis::Batch);
  for (Axis axis : order)
    sizes.push_back(getSize(result.value, result.getDims(axis)));
  Value init = tensor::EmptyOp::create(b, sizes, result.getElementType());
  return unflatten(isBatched ? createBatchLoop(input, projections, init)
                             : createOp(input, projections, init),
                   order);
}

void glu::rewrite(Dataflow &flow, Match match) {
  Value replacement = Rewriter(flow, match).run();
  match.stages.back().result.value.replaceAllUsesWith(replacement);
  flow.eraseUnread(match.covered);
}
