//===- Workload.cpp - The bytes and operations of a program ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Benchmark/Roofline.h"
#include "glu/Dialect/Glu/IR/GluOps.h"

using namespace mlir;
using namespace mlir::glu;

/// Fails if a weight has a dynamic size.
static LogicalResult addBlock(BlockOpInterface block, int64_t tokens,
                              Workload &workload) {
  ArrayRef<int64_t> leadingDims = block.getInputType().getShape().drop_back();
  if (ShapedType::isStaticShape(leadingDims))
    tokens = ShapedType::getNumElements(leadingDims);

  Type inputType = block.getInputType().getElementType();
  for (const Projection &projection : block.getProjections()) {
    for (const Weight &weight : projection.weights) {
      int64_t features = weight.getStaticFeatures();
      int64_t units = weight.getStaticUnits();
      if (!ShapedType::isStaticShape({features, units}))
        return failure();
      double elements = features * units;
      Type type = weight.getElementType();
      workload.weightBytes += elements * type.getIntOrFloatBitWidth() / 8;
      double &operations = inputType.isBF16() && type.isBF16()
                               ? workload.bf16Operations
                               : workload.f32Operations;
      operations += 2 * elements * tokens;
    }
    inputType = projection.getYielded().getType();
  }
  return success();
}

std::optional<Workload> glu::countWorkload(Operation *root, int64_t tokens) {
  Workload workload;
  WalkResult result = root->walk([&](BlockOpInterface block) {
    return WalkResult(addBlock(block, tokens, workload));
  });
  if (result.wasInterrupted() || workload.weightBytes == 0)
    return std::nullopt;
  return workload;
}
