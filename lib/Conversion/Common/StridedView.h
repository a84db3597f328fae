//===- StridedView.h - A memref from sizes and strides --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_STRIDEDVIEW_H
#define GLU_LIB_CONVERSION_COMMON_STRIDEDVIEW_H

#include "KernelBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::glu {

/// Views the memory of `base` as a `type`. Of the offset, sizes and strides,
/// only those that the type leaves dynamic are used.
inline Value createStridedView(KernelBuilder &b, MemRefType type, Value base,
                               Index offset, ArrayRef<Index> sizes,
                               ArrayRef<Index> strides) {
  // What the type states must be an attribute, and the rest a value.
  auto mix = [&](ArrayRef<int64_t> stated, ArrayRef<Index> indices) {
    SmallVector<OpFoldResult> mixed;
    for (auto [constant, index] : llvm::zip_equal(stated, indices))
      mixed.push_back(ShapedType::isDynamic(constant)
                          ? OpFoldResult(b.value(index))
                          : b.getIndexAttr(constant));
    return mixed;
  };
  auto [statedStrides, statedOffset] = type.getStridesAndOffset();
  OpFoldResult mixedOffset = mix(statedOffset, offset).front();
  SmallVector<OpFoldResult> mixedSizes = mix(type.getShape(), sizes);
  return memref::ReinterpretCastOp::create(
      b, type, base, mixedOffset, mixedSizes, mix(statedStrides, strides));
}

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_STRIDEDVIEW_H
