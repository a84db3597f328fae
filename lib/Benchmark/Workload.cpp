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

/// A dense block is one expert that every token chooses.
static ExpertUse getDenseUse(BlockOpInterface block, int64_t tokens) {
  ArrayRef<int64_t> leadingDims = block.getInputType().getShape().drop_back();
  if (ShapedType::isStaticShape(leadingDims))
    tokens = ShapedType::getNumElements(leadingDims);
  return {/*touched=*/1, /*choices=*/tokens};
}

/// Fails if a weight has a dynamic size.
static LogicalResult addBlock(BlockOpInterface block, ExpertUse use,
                              Activations activations, Workload &workload) {
  if (block.getRouting())
    workload.expertsTouched += use.touched;
  bool mayRound = activations == Activations::Int8 ||
                  block->hasAttr(BlockOpInterface::kInt8ActivationsAttr);
  Type inputType = block.getInputType().getElementType();
  for (const Projection &projection : block.getProjections()) {
    for (const Weight &weight : projection.weights) {
      int64_t features = weight.getStaticFeatures();
      int64_t units = weight.getStaticUnits();
      if (!ShapedType::isStaticShape({features, units}))
        return failure();
      workload.weightBytes +=
          countBitsPerUnit(weight) * units * use.touched / 8;
      double operations = 2.0 * features * units * use.choices;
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

std::optional<Workload>
glu::countWorkload(Operation *root, int64_t tokens, Activations activations,
                   function_ref<std::optional<ExpertUse>(Operation *)> getUse) {
  Workload workload;
  WalkResult result = root->walk([&](BlockOpInterface block) {
    std::optional<ExpertUse> use =
        block.getRouting() ? getUse(block) : getDenseUse(block, tokens);
    return WalkResult(use ? addBlock(block, *use, activations, workload)
                          : failure());
  });
  if (result.wasInterrupted() || workload.weightBytes == 0)
    return std::nullopt;
  return workload;
}
