//===- Projection.cpp - One stage of a block ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/IR/Quantization.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;

OpFoldResult glu::getDimSize(OpBuilder &builder, Location loc, Value shaped,
                             int64_t dim) {
  if (isa<TensorType>(shaped.getType()))
    return tensor::getMixedSize(builder, loc, shaped, dim);
  return memref::getMixedSize(builder, loc, shaped, dim);
}

Operation *glu::createSlice(OpBuilder &builder, Location loc, Value shaped,
                            ArrayRef<OpFoldResult> offsets,
                            ArrayRef<OpFoldResult> sizes,
                            ArrayRef<OpFoldResult> strides) {
  if (isa<TensorType>(shaped.getType()))
    return tensor::ExtractSliceOp::create(builder, loc, shaped, offsets, sizes,
                                          strides);
  return memref::SubViewOp::create(builder, loc, shaped, offsets, sizes,
                                   strides);
}

/// Index arithmetic that stays an attribute when both operands are.
template <typename OpT, typename Fold>
static OpFoldResult combine(OpBuilder &builder, Location loc, OpFoldResult lhs,
                            OpFoldResult rhs, Fold fold) {
  std::optional<int64_t> left = getConstantIntValue(lhs);
  std::optional<int64_t> right = getConstantIntValue(rhs);
  if (left && right)
    return builder.getIndexAttr(fold(*left, *right));
  return builder.createOrFold<OpT>(
      loc, getValueOrCreateConstantIndexOp(builder, loc, lhs),
      getValueOrCreateConstantIndexOp(builder, loc, rhs));
}

Type Weight::getElementType() const {
  return getQuantization() ? getQuantization().getResult()
                           : getType().getElementType();
}

/// `stored` as a plain matrix that lies like `weight`, but has other features.
static Weight getPlain(const Weight &weight, Value stored, int64_t features) {
  LayoutAttr layout = weight.layout;
  SmallVector<int64_t, 2> shape(layout.getMatrixShape());
  if (layout.isPanels())
    shape.front() = features;
  return {stored,
          LayoutAttr::get(layout.getContext(), layout.getOrder(),
                          layout.getPart(), shape, /*quantization=*/{}),
          /*operand=*/nullptr, weight.name};
}

Weight Weight::getCodes() const {
  if (!getQuantization())
    return *this;
  int64_t packets =
      llvm::divideCeilSigned(getStaticFeatures(), kPacketFeatures);
  return getPlain(*this, value,
                  packets * getQuantization().getBits() * kQuadFeatures);
}

Weight Weight::getFactor(size_t position) const {
  return getPlain(*this, factors[position],
                  getQuantization().getFactors()[position].countGroups(
                      getStaticFeatures()));
}

int64_t Weight::getStaticFeatures() const {
  if (layout.isPanels())
    return layout.getMatrixShape()[0];
  int64_t stored = getType().getDimSize(getFeatureDim());
  return getQuantization() ? stored * getQuantization().getPerByte() : stored;
}

int64_t Weight::getStaticUnits() const {
  if (layout.isPanels())
    return layout.getMatrixShape()[1];
  int64_t units = getType().getDimSize(getUnitDim());
  if (layout.getPart() == Part::Whole || ShapedType::isDynamic(units))
    return units;
  return units / 2;
}

OpFoldResult Weight::getFeatures(OpBuilder &builder, Location loc) const {
  if (layout.isPanels() || getQuantization())
    return builder.getIndexAttr(getStaticFeatures());
  return getDimSize(builder, loc, value, getFeatureDim());
}

OpFoldResult Weight::getUnits(OpBuilder &builder, Location loc) const {
  if (int64_t units = getStaticUnits(); ShapedType::isStatic(units))
    return builder.getIndexAttr(units);
  OpFoldResult units = getDimSize(builder, loc, value, getUnitDim());
  if (layout.getPart() == Part::Whole)
    return units;
  return combine<arith::DivUIOp>(builder, loc, units, builder.getIndexAttr(2),
                                 std::divides<>());
}

/// The offsets, sizes and strides of the slice that is all of `shaped`.
static std::array<SmallVector<OpFoldResult>, 3>
selectAll(OpBuilder &builder, Location loc, Value shaped) {
  SmallVector<OpFoldResult> offsets, sizes, strides;
  for (int64_t dim : llvm::seq(cast<ShapedType>(shaped.getType()).getRank())) {
    offsets.push_back(builder.getIndexAttr(0));
    sizes.push_back(getDimSize(builder, loc, shaped, dim));
    strides.push_back(builder.getIndexAttr(1));
  }
  return {offsets, sizes, strides};
}

/// The slice at `position` of the first dimension, without that dimension.
static Value selectFirst(OpBuilder &builder, Location loc, Value stack,
                         OpFoldResult position) {
  auto [offsets, sizes, strides] = selectAll(builder, loc, stack);
  offsets.front() = position;
  sizes.front() = builder.getIndexAttr(1);
  auto type = cast<ShapedType>(stack.getType());
  ArrayRef<int64_t> shape = type.getShape().drop_front();
  if (isa<TensorType>(type))
    return tensor::ExtractSliceOp::create(
        builder, loc, cast<RankedTensorType>(type.clone(shape)), stack, offsets,
        sizes, strides);
  MemRefType full = memref::SubViewOp::inferResultType(cast<MemRefType>(type),
                                                       offsets, sizes, strides);
  auto [fullStrides, offset] = full.getStridesAndOffset();
  auto layout = StridedLayoutAttr::get(builder.getContext(), offset,
                                       ArrayRef(fullStrides).drop_front());
  return memref::SubViewOp::create(builder, loc,
                                   MemRefType::get(shape, type.getElementType(),
                                                   layout,
                                                   full.getMemorySpace()),
                                   stack, offsets, sizes, strides);
}

Weight Weight::selectExpert(OpBuilder &builder, Location loc,
                            OpFoldResult expert) const {
  Weight matrix{selectFirst(builder, loc, value, expert), layout,
                /*operand=*/nullptr, name};
  for (Value factor : factors)
    matrix.factors.push_back(selectFirst(builder, loc, factor, expert));
  return matrix;
}

Weight Weight::sliceUnits(OpBuilder &builder, Location loc, OpFoldResult first,
                          OpFoldResult count) const {
  if (getQuantization()) {
    Weight slice = getCodes().sliceUnits(builder, loc, first, count);
    slice.layout = LayoutAttr::get(builder.getContext(), layout.getOrder(),
                                   Part::Whole, getQuantization());
    for (size_t position : llvm::seq(factors.size()))
      slice.factors.push_back(
          getFactor(position).sliceUnits(builder, loc, first, count).value);
    return slice;
  }

  auto add = [&](OpFoldResult lhs, OpFoldResult rhs) {
    return combine<arith::AddIOp>(builder, loc, lhs, rhs, std::plus<>());
  };
  if (layout.isInterleaved())
    first = add(add(first, first),
                builder.getIndexAttr(layout.getPart() == Part::Odd));
  else if (layout.getPart() == Part::SecondHalf)
    first = add(first, getUnits(builder, loc));

  auto [offsets, sizes, strides] = selectAll(builder, loc, value);
  unsigned dim = getUnitDim();
  offsets[dim] = first;
  sizes[dim] = count;
  strides[dim] = builder.getIndexAttr(layout.isInterleaved() ? 2 : 1);
  Operation *slice = createSlice(builder, loc, value, offsets, sizes, strides);
  return {slice->getResult(0),
          LayoutAttr::get(builder.getContext(), layout.getOrder())};
}

Weight Weight::resolvePart(OpBuilder &builder, Location loc) const {
  if (layout.getPart() == Part::Whole)
    return *this;
  return sliceUnits(builder, loc, builder.getIndexAttr(0),
                    getUnits(builder, loc));
}

void Weight::replaceWith(const Weight &other) const {
  operand->set(other.value);
  for (auto [position, factor] : llvm::enumerate(other.factors))
    factorOperands[position].set(factor);
  operand->getOwner()->setAttr((name + "_layout").str(), other.layout);
}

int64_t glu::countPanelSteps(int64_t features, int64_t depth, bool isCompact) {
  // The last step has room for the tag.
  if (isCompact)
    features = llvm::alignTo(features, kCompactFeatures) + 1;
  return llvm::divideCeilSigned(features, depth);
}

OpFoldResult Routing::getChoices(OpBuilder &builder, Location loc) const {
  return getDimSize(builder, loc, experts.value,
                    cast<ShapedType>(experts.value.getType()).getRank() - 1);
}

Value Projection::inlineRegion(OpBuilder &builder, ValueRange arguments) const {
  IRMapping mapping;
  mapping.map(region->getArguments(), arguments);
  for (Operation &op : region->front().without_terminator())
    builder.clone(op, mapping);
  return mapping.lookup(getYielded());
}

void glu::buildRoundingRegion(Region &region, Location loc, Type type) {
  OpBuilder builder(loc.getContext());
  Value sum = builder.createBlock(&region, {}, builder.getF32Type(), loc)
                  ->getArgument(0);
  if (sum.getType() != type)
    sum = arith::TruncFOp::create(builder, loc, type, sum);
  YieldOp::create(builder, loc, sum);
}
