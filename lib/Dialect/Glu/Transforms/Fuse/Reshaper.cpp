//===- Reshaper.cpp - Between views and the tensors that glu ops take -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Reshaper.h"

#include "Sizes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::glu;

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

OpFoldResult Reshaper::getSize(Value tensor, ArrayRef<int64_t> dims) {
  auto shape = llvm::map_to_vector(dims, [&](int64_t dim) {
    return cast<ShapedType>(tensor.getType()).getDimSize(dim);
  });
  if (ShapedType::isDynamicShape(shape))
    return buildSize(b, flow, tensor, dims);
  return b.getIndexAttr(ShapedType::getNumElements(shape));
}

Value Reshaper::transpose(Value tensor, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return tensor;
  auto sizes = llvm::map_to_vector(
      permutation, [&](int64_t dim) { return getSize(tensor, dim); });
  Value init = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor));
  return linalg::TransposeOp::create(b, tensor, init, permutation)
      ->getResult(0);
}

/// The reverse of `collapse`.
Value Reshaper::expand(Value flat, ArrayRef<Axis> axes,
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

Value Reshaper::flatten(const View &view, ArrayRef<Axis> order) {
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

Value Reshaper::unflatten(Value flat, ArrayRef<Axis> order,
                          const View &result) {
  SmallVector<int64_t> permutation = sortDims(result, order);
  auto sizes = llvm::map_to_vector(
      permutation, [&](int64_t dim) { return getSize(result.value, dim); });
  Value sorted = expand(collapse(b, flat, order),
                        applyPermutation(result.axes, permutation), sizes);
  return transpose(sorted, invertPermutationVector(permutation));
}

Value Reshaper::slice(Value tensor, int64_t dim, Window window) {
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

Value Reshaper::repeatRows(Value tensor, OpFoldResult times) {
  if (isOneInteger(times))
    return tensor;
  SmallVector<OpFoldResult> sizes{getSize(tensor, 0), times};
  SmallVector<ReassociationIndices> groups{{0, 1}};
  for (int64_t dim :
       llvm::seq<int64_t>(1, cast<ShapedType>(tensor.getType()).getRank())) {
    sizes.push_back(getSize(tensor, dim));
    groups.push_back({dim + 1});
  }
  Value init = tensor::EmptyOp::create(b, sizes, getElementTypeOrSelf(tensor));
  Value repeated =
      linalg::BroadcastOp::create(b, tensor, init, ArrayRef<int64_t>{1})
          ->getResult(0);
  return tensor::CollapseShapeOp::create(b, repeated, groups);
}
