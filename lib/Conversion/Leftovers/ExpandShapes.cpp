//===- ExpandShapes.cpp - Reshapes with many dynamic sizes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLULOWEREXPANDSHAPEPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;

static void lower(memref::ExpandShapeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  MemRefType type = op.getResultType();
  auto [knownStrides, knownOffset] = type.getStridesAndOffset();
  // What the type states must be an attribute, and the rest a value.
  auto select = [&](int64_t known, Value value) -> OpFoldResult {
    return ShapedType::isDynamic(known) ? OpFoldResult(value)
                                        : b.getIndexAttr(known);
  };

  SmallVector<OpFoldResult> sizes = op.getMixedOutputShape();
  SmallVector<OpFoldResult> strides(sizes.size());
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Value stride = innermost;
    for (int64_t dim : llvm::reverse(group)) {
      Value size = getValueOrCreateConstantIndexOp(b, op.getLoc(), sizes[dim]);
      sizes[dim] = select(type.getDimSize(dim), size);
      strides[dim] = select(knownStrides[dim], stride);
      stride = arith::MulIOp::create(b, stride, size);
    }
  }
  op->replaceAllUsesWith(memref::ReinterpretCastOp::create(
      b, type, source.getBaseBuffer(), select(knownOffset, source.getOffset()),
      sizes, strides));
  op.erase();
}

namespace {
struct LowerExpandShapePass final
    : glu::impl::GluLowerExpandShapePassBase<LowerExpandShapePass> {
  void runOnOperation() override {
    getOperation()->walk([](memref::ExpandShapeOp op) {
      if (op.getResultType().getNumDynamicDims() > 1)
        lower(op);
    });
  }
};
} // namespace
