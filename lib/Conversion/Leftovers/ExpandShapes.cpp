//===- ExpandShapes.cpp - Reshapes with many dynamic sizes ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/StridedView.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLULOWEREXPANDSHAPEPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static void lower(memref::ExpandShapeOp op) {
  KernelBuilder b(op);
  auto source = memref::ExtractStridedMetadataOp::create(b, op.getSrc());
  auto sizes =
      llvm::map_to_vector(op.getMixedOutputShape(),
                          [&](OpFoldResult size) { return b.index(size); });
  SmallVector<Index> strides(sizes.size());
  for (auto [group, innermost] :
       llvm::zip_equal(op.getReassociationIndices(), source.getStrides())) {
    Index stride = b.index(innermost);
    for (int64_t dim : llvm::reverse(group)) {
      strides[dim] = stride;
      stride = stride * sizes[dim];
    }
  }
  op.replaceAllUsesWith(
      createStridedView(b, op.getResultType(), source.getBaseBuffer(),
                        b.index(source.getOffset()), sizes, strides));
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
