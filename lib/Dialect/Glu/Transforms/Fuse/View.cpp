//===- View.cpp - Tensors seen as tokens and units ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "View.h"

#include "Dataflow.h"
#include "Sizes.h"
#include "Slice.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::glu;

static ArrayRef<int64_t> getShapeOf(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

/// Dynamic if either is, or if the product does not fit.
static int64_t multiplySizes(int64_t lhs, int64_t rhs) {
  int64_t product;
  if (ShapedType::isDynamic(lhs) || ShapedType::isDynamic(rhs) ||
      llvm::MulOverflow(lhs, rhs, product))
    return ShapedType::kDynamic;
  return product;
}

ArrayRef<int64_t> View::getShape() const { return getShapeOf(value); }

SmallVector<int64_t> View::getDims(Axis axis) const {
  SmallVector<int64_t> dims;
  for (auto [dim, label, size] : llvm::enumerate(axes, getShape()))
    if (label == axis && size != 1)
      dims.push_back(dim);
  return dims;
}

SmallVector<int64_t> View::getSizes(Axis axis) const {
  return llvm::map_to_vector(getDims(axis),
                             [&](int64_t dim) { return getShape()[dim]; });
}

int64_t View::getSize(Axis axis) const {
  return llvm::accumulate(getSizes(axis), int64_t(1), multiplySizes);
}

bool View::isOrdered(ArrayRef<Axis> order) const {
  SmallVector<int64_t> dims;
  for (Axis axis : order)
    dims.append(getDims(axis));
  return llvm::is_sorted(dims);
}

bool View::hasLabels(ArrayRef<Axis> labels) const {
  return llvm::all_of(llvm::seq(axes.size()), [&](size_t dim) {
    return axes[dim] == labels[dim] || getShape()[dim] == 1;
  });
}

std::optional<View> View::moveTo(Value source, Axes labels) const {
  View moved{source, std::move(labels), window, repeats, run};
  if (llvm::any_of(kAxes, [&](Axis axis) {
        return isRepeated(axis) && moved.has(axis);
      }))
    return std::nullopt;
  if (!moved.has(Axis::Unit))
    moved.window.reset();
  if (!moved.has(Axis::Batch))
    moved.run = 1;
  return moved;
}

std::optional<View> LoopNest::viewOperand(Dataflow &flow, View result,
                                          Value operand, AffineMap map) const {
  // With its loops of size 1 at zero, a 1x1 convolution is a contraction.
  DenseMap<AffineExpr, AffineExpr> zeros;
  DenseMap<AffineExpr, const Loop *> loopOf;
  for (const Loop &loop : loops) {
    AffineExpr index = getAffineDimExpr(loop.position, map.getContext());
    loopOf[index] = &loop;
    if (loop.size == 1)
      zeros[index] = getAffineConstantExpr(0, map.getContext());
  }

  auto spans = [&](const Loop &loop, int64_t dim) {
    size_t resultDim = &loop - loops.data();
    return resultDim < result.axes.size() &&
           isSameSize(flow, operand, dim, result.value, resultDim);
  };

  Axes labels;
  SmallVector<const Loop *> read;
  for (auto [dim, index, size] :
       llvm::enumerate(map.getResults(), getShapeOf(operand))) {
    const Loop *loop = loopOf.lookup(index);
    if (!loop) {
      // Only a plain loop index makes a dimension as long as its loop.
      AffineExpr reduced = index.replace(zeros);
      loop = loopOf.lookup(reduced);
      if (loop ? !spans(*loop, dim) : reduced != 0 || size != 1)
        return std::nullopt;
    }
    labels.push_back(loop ? loop->axis : Axis::Token);
    if (loop)
      read.push_back(loop);
  }

  for (Axis axis : kAxes) {
    auto counts = [&](const Loop *loop) {
      return loop->axis == axis && loop->size != 1;
    };
    auto present = llvm::filter_to_vector(read, counts);
    auto all = llvm::filter_to_vector(llvm::make_pointer_range(loops), counts);
    if (present.empty() && !all.empty()) {
      result.repeats.set(llvm::to_underlying(axis));
      continue;
    }
    while (axis == Axis::Batch && all.size() > present.size())
      result.run = multiplySizes(result.run, all.pop_back_val()->size);
    if (present != all || result.run < 1)
      return std::nullopt;
  }
  return result.moveTo(operand, labels);
}

static std::optional<View> viewMapped(Dataflow &flow, View result,
                                      linalg::LinalgOp op, Value operand,
                                      AffineMap map) {
  AffineMap resultMap = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  LoopNest nest;
  for (auto [dim, axis, size] : llvm::enumerate(result.axes, result.getShape()))
    nest.add(resultMap.getDimPosition(dim), axis, size);
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!resultMap.isFunctionOfDim(loop)) {
      nest.add(loop, Axis::Batch, op.getStaticLoopRanges()[loop]);
      result.run = 1;
    }
  return nest.viewOperand(flow, result, operand, map);
}

static std::optional<View> viewCollapsed(const View &result,
                                         tensor::CollapseShapeOp op) {
  Axes labels(op.getSrcType().getRank(), Axis::Token);
  for (auto [axis, group] :
       llvm::zip(result.axes, op.getReassociationIndices()))
    for (int64_t dim : group) {
      // Any label suits a size of 1, but a cast may hide that size. It then
      // matters that the dimension stays with those before it.
      bool isPadding = dim > 0 && dim != group.back() &&
                       op.getSrcType().getDimSize(dim) == 1;
      labels[dim] = isPadding ? labels[dim - 1] : axis;
    }
  return result.moveTo(op.getSrc(), labels);
}

static std::optional<View> viewExpanded(const View &result,
                                        tensor::ExpandShapeOp op) {
  Axes labels;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    std::optional<Axis> shared;
    for (int64_t dim : group) {
      if (result.getShape()[dim] == 1)
        continue;
      if (shared && shared != result.axes[dim])
        return std::nullopt;
      shared = result.axes[dim];
    }
    labels.push_back(shared.value_or(result.axes[group.back()]));
  }
  return result.moveTo(op.getSrc(), labels);
}

/// Pairs the dimensions from the back by their sizes. Only the outermost axis,
/// which takes what is left, may be dynamic.
static std::optional<View> viewReshaped(const View &result, Value source) {
  SmallVector<std::pair<Axis, int64_t>> runs;
  for (auto [axis, size] : llvm::zip(result.axes, result.getShape())) {
    if (size == 1)
      continue;
    if (runs.empty() || runs.back().first != axis)
      runs.emplace_back(axis, 1);
    runs.back().second = multiplySizes(runs.back().second, size);
  }
  ArrayRef<int64_t> shape = getShapeOf(source);
  Axes labels(shape.size(), runs.empty() ? Axis::Token : runs.front().first);
  for (size_t dim = shape.size(); runs.size() > 1;) {
    auto [axis, size] = runs.pop_back_val();
    int64_t taken = 1;
    while (dim > 0 && taken > 0 && taken < size) {
      labels[--dim] = axis;
      taken = multiplySizes(taken, shape[dim]);
    }
    if (taken != size)
      return std::nullopt;
  }
  return result.moveTo(source, labels);
}

/// A slice may cut only the units. A dimension that it cuts down to one element
/// joins them, which is how `[..., 2, F]` becomes two halves.
static std::optional<View> viewSliced(Dataflow &flow, const View &result,
                                      const Slice &slice) {
  Value source = slice.source->get();
  ArrayRef<int64_t> offsets = slice.offsets, strides = slice.strides;
  SmallVector<int64_t> sizes = decomposeMixedValues(slice.sizes).first;

  Axes labels;
  bool isCut = false;
  const Axis *kept = result.axes.begin();
  for (auto [dim, size] : llvm::enumerate(slice.sizes)) {
    labels.push_back(slice.dropped[dim] ? Axis::Token : *kept++);
    if (offsets[dim] == 0 && strides[dim] == 1 &&
        isSameSize(flow, source, dim, size))
      continue;
    if (labels.back() != Axis::Unit && sizes[dim] != 1)
      return std::nullopt;
    labels.back() = Axis::Unit;
    isCut = true;
  }
  std::optional<View> view = result.moveTo(source, labels);
  if (!view || !isCut)
    return view;

  int64_t count = result.getSize(Axis::Unit);
  if (count <= 0 || view->getSize(Axis::Unit) <= 0 ||
      result.getDims(Axis::Unit).size() > 1)
    return std::nullopt;
  int64_t offset = 0, stride = 1, pitch = 1;
  SmallVector<int64_t> dims = view->getDims(Axis::Unit);
  for (int64_t dim : llvm::reverse(dims)) {
    int64_t room = view->getShape()[dim] - 1;
    if (offsets[dim] < 0 || offsets[dim] > room || strides[dim] < 1 ||
        sizes[dim] - 1 > (room - offsets[dim]) / strides[dim])
      return std::nullopt;
    offset += offsets[dim] * pitch;
    if (sizes[dim] != 1)
      stride = strides[dim] * pitch;
    pitch *= view->getShape()[dim];
  }
  Window inner = result.window.value_or(Window{0, 1, count});
  view->window = Window{offset + stride * inner.offset, stride * inner.stride,
                        inner.count};
  return view;
}

std::optional<View> glu::viewOperand(Dataflow &flow, const View &result,
                                     OpOperand &operand) {
  Value source = operand.get();
  if (!isa<ShapedType>(source.getType()))
    return View{source, {}};
  return TypeSwitch<Operation *, std::optional<View>>(operand.getOwner())
      .Case([&](linalg::LinalgOp op) {
        return viewMapped(flow, result, op, source,
                          op.getMatchingIndexingMap(&operand));
      })
      .Case(
          [&](tensor::CollapseShapeOp op) { return viewCollapsed(result, op); })
      .Case([&](tensor::ExpandShapeOp op) { return viewExpanded(result, op); })
      .Case([&](tensor::ReshapeOp) { return viewReshaped(result, source); })
      .Case<tensor::ExtractSliceOp, tensor::ExtractOp>([&](Operation *) {
        Operation *op = result.value.getDefiningOp();
        Slice slice = *matchSlice(flow, op);
        return slice.map ? viewMapped(flow, result, cast<linalg::LinalgOp>(op),
                                      source, slice.map)
                         : viewSliced(flow, result, slice);
      })
      .Default([&](Operation *) { return result.moveTo(source, result.axes); });
}

/// The operand whose numbers the transparent `op` hands on unchanged, or null.
static OpOperand *getCopiedOperand(Dataflow &flow, Operation *op) {
  if (std::optional<Slice> slice = matchSlice(flow, op))
    return slice->source;
  if (isa<tensor::TensorDialect>(op->getDialect()) || isa<arith::ExtFOp>(op))
    return &op->getOpOperand(0);
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return nullptr;
  Value yielded = structured.getBlock()->getTerminator()->getOperand(0);
  if (auto widened = yielded.getDefiningOp<arith::ExtFOp>())
    yielded = widened.getIn();
  auto argument = dyn_cast<BlockArgument>(yielded);
  if (!argument || argument.getOwner() != structured.getBlock())
    return nullptr;
  return structured.getMatchingOpOperand(argument);
}

SmallVector<View> glu::getSources(Dataflow &flow, const View &view) {
  constexpr size_t kMaxSources = 32;
  SmallVector<View> sources{view};
  while (sources.size() < kMaxSources) {
    Operation *op = sources.back().value.getDefiningOp();
    OpOperand *copied =
        op && flow.isTransparent(op) ? getCopiedOperand(flow, op) : nullptr;
    if (!copied)
      break;
    if (Type type = getElementTypeOrSelf(copied->get());
        type != view.getElementType() && !isKernelType(type))
      break;
    std::optional<View> source = viewOperand(flow, sources.back(), *copied);
    if (!source)
      break;
    sources.push_back(*source);
  }
  return sources;
}

View glu::pickSource(ArrayRef<View> sources, ArrayRef<Axes> orders) {
  auto cost = [&](const View &view) {
    return std::pair(
        llvm::count_if(kAxes, [&](Axis axis) { return view.has(axis); }),
        llvm::none_of(
            orders, [&](const Axes &order) { return view.isOrdered(order); }));
  };
  return *llvm::min_element(
      llvm::reverse(sources),
      [&](const View &lhs, const View &rhs) { return cost(lhs) < cost(rhs); });
}
