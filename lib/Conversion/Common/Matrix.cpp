//===- Matrix.cpp - Operands as rows and columns --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matrix.h"

using namespace mlir;
using namespace mlir::glu;

Index Axis::getOffset(Index position) const {
  if (gather)
    position = gather(position);
  Index offset = 0;
  for (size_t dim : llvm::reverse(llvm::seq(strides.size()))) {
    if (dim == 0)
      return offset + position * strides[dim];
    offset = offset + position % extents[dim] * strides[dim];
    position = position / extents[dim];
  }
  return offset;
}

std::optional<Index> Axis::getStride() const {
  if (strides.size() > 1 || gather)
    return std::nullopt;
  return strides.empty() ? 0 : strides.front();
}

Matrix Matrix::ofTokens(KernelBuilder &b, const Extra &operand) {
  StridedPointer flat = b.flatten(operand.value);
  Matrix matrix{flat.origin, {}, {}};
  if (operand.variesByUnit())
    matrix.columns =
        Axis::strided(flat.sizes.pop_back_val(), flat.strides.pop_back_val());
  for (Index size : flat.sizes)
    matrix.rows.size = matrix.rows.size * size;
  matrix.rows.extents = flat.sizes;
  matrix.rows.strides = flat.strides;

  // Dense dimensions count as one, which saves a division for each.
  if (flat.sizes.size() > 1 &&
      cast<MemRefType>(operand.value.getType()).getLayout().isIdentity())
    matrix.rows = Axis::strided(matrix.rows.size, flat.strides.back());
  return matrix;
}

Matrix Matrix::ofWeight(KernelBuilder &b, const Weight &weight) {
  auto [origin, sizes, strides] = b.flatten(weight.value);
  Index units = b.index(weight.getUnits(b, b.getLoc()));
  Index features = b.index(weight.getFeatures(b, b.getLoc()));
  Axis stack;
  if (weight.isStacked()) {
    stack = Axis::strided(sizes.front(), strides.front());
    sizes.erase(sizes.begin());
    strides.erase(strides.begin());
  }
  LayoutAttr layout = weight.layout;
  if (layout.isPanels())
    return {origin,
            {units, {sizes[0], sizes[2]}, {strides[0], strides[2]}},
            {features, {sizes[1], sizes[3]}, {strides[1], strides[3]}},
            stack};

  Index unitStride = strides[layout.getUnitDim()];
  if (layout.getPart() == Part::Odd)
    origin = origin + unitStride;
  if (layout.getPart() == Part::SecondHalf)
    origin = origin + units * unitStride;
  return {origin,
          Axis::strided(units, unitStride * (layout.isInterleaved() ? 2 : 1)),
          Axis::strided(features, strides[layout.getFeatureDim()]), stack};
}

Index glu::countTokens(KernelBuilder &b, Value shaped) {
  Index tokens = 1;
  for (int64_t dim :
       llvm::seq(cast<ShapedType>(shaped.getType()).getRank() - 1))
    tokens = tokens * b.index(getDimSize(b, b.getLoc(), shaped, dim));
  return tokens;
}
