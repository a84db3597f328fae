//===- Rows.cpp - Operands with one row for each token --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rows.h"

using namespace mlir;
using namespace mlir::glu;

OperandRows::OperandRows(VectorBuilder &b, const Extra &operand) {
  StridedPointer flat = b.flatten(operand.value);
  origin = flat.origin;
  if (operand.variesByUnit()) {
    flat.sizes.pop_back();
    columnStride = flat.strides.pop_back_val();
  }
  tokenSizes = flat.sizes;
  tokenStrides = flat.strides;

  // Dense dimensions count as one, which saves a division for each.
  if (tokenSizes.size() > 1 &&
      cast<MemRefType>(operand.value.getType()).getLayout().isIdentity()) {
    tokenSizes.truncate(1);
    tokenStrides = {flat.strides.back()};
  }
}

Pointer OperandRows::getRow(Index token) const {
  Pointer row = origin;
  for (size_t dim : llvm::reverse(llvm::seq(tokenSizes.size()))) {
    row =
        row + (dim == 0 ? token : token % tokenSizes[dim]) * tokenStrides[dim];
    if (dim != 0)
      token = token / tokenSizes[dim];
  }
  return row;
}

void TokenBlock::clearPadding(VectorBuilder &b, Index token) const {
  int64_t step = geometry.getStepFeatures();
  b.when(b.less(0, features % step), [&] {
    b.store(b.zero(VectorType::get(step, origin.getElementType())),
            at(token, features / step * step));
  });
}

void glu::forEachVector(VectorBuilder &b, Interval range, Index columns,
                        int64_t lanes,
                        function_ref<void(Index, std::optional<Index>)> body) {
  bool allFull = (columns % lanes).getConstant() == 0;
  b.loop(range, lanes, [&](Index column) {
    body(column, allFull ? std::nullopt : std::optional(columns - column));
  });
}
