//===- Workload.cpp - The bytes and operations of a program ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Benchmark/Roofline.h"
#include "glu/Dialect/Glu/IR/GluOps.h"

using namespace mlir;
using namespace mlir::glu;

static double countBitsPerUnit(const Weight &weight) {
  double features = weight.getStaticFeatures();
  QuantizationAttr quantization = weight.getQuantization();
  if (!quantization)
    return features * weight.getType().getElementTypeBitWidth();
  double bits = features * quantization.getBits();
  for (size_t position = 0; position < weight.factors.size(); ++position)
    bits += countBitsPerUnit(weight.getFactor(position));
  return bits;
}

/// Fails if a weight has a dynamic size.
static LogicalResult addBlock(BlockOpInterface block, int64_t tokens,
                              Activations activations, Workload &workload) {
  ArrayRef<int64_t> leadingDims = block.getInputType().getShape().drop_back();
  if (ShapedType::isStaticShape(leadingDims))
    tokens = ShapedType::getNumElements(leadingDims);

  bool mayRound = activations == Activations::Int8 ||
                  block->hasAttr(BlockOpInterface::kInt8ActivationsAttr);
  Type inputType = block.getInputType().getElementType();
  for (const Projection &projection : block.getProjections()) {
    for (const Weight &weight : projection.weights) {
      int64_t features = weight.getStaticFeatures();
      int64_t units = weight.getStaticUnits();
      if (!ShapedType::isStaticShape({features, units}))
        return failure();
      workload.weightBytes += countBitsPerUnit(weight) * units / 8;
      double operations = 2.0 * features * units * tokens;
      if (mayRound && weight.getQuantization())
        workload.int8Operations += operations;
      else if (inputType.isBF16() && weight.getElementType().isBF16())
        workload.bf16Operations += operations;
      else
        workload.f32Operations += operations;
    }
    inputType = projection.getYielded().getType();
  }
  return success();
}

std::optional<Workload> glu::countWorkload(Operation *root, int64_t tokens,
                                           Activations activations) {
  Workload workload;
  WalkResult result = root->walk([&](BlockOpInterface block) {
    return WalkResult(addBlock(block, tokens, activations, workload));
  });
  if (result.wasInterrupted() || workload.weightBytes == 0)
    return std::nullopt;
  return workload;
}
