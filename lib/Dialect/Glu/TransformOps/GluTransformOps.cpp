//===- GluTransformOps.cpp - Ops for the transform dialect ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/TransformOps/GluTransformOps.h"

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/TransformOps/Extension.h"
#include "glu/Dialect/Glu/Transforms/Transforms.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::glu;
using namespace mlir::transform;

#define GET_OP_CLASSES
#include "glu/Dialect/Glu/TransformOps/GluTransformOps.cpp.inc"

static DiagnosedSilenceableFailure
rejectTarget(TransformOpInterface op, Operation *target, StringRef expected) {
  DiagnosedSilenceableFailure failure = op.emitSilenceableError()
                                        << "expects " << expected << ", not "
                                        << target->getName();
  failure.attachNote(target->getLoc()) << "target op";
  return failure;
}

DiagnosedSilenceableFailure FuseOp::apply(TransformRewriter &rewriter,
                                          TransformResults &results,
                                          TransformState &state) {
  // The range is lazy: it skips a callee that fusion has erased.
  auto targets = [&] { return state.getPayloadOps(getTarget()); };
  for (Operation *target : targets())
    if (!target->hasTrait<OpTrait::IsIsolatedFromAbove>())
      return rejectTarget(*this, target, "a function or a module");

  for (Operation *target : targets()) {
    fuseBlocks(rewriter, target);
    if (getRaiseMatmuls())
      raiseMatmuls(rewriter, target);
  }
  SetVector<Operation *> blocks;
  for (Operation *target : targets())
    target->walk([&](BlockOpInterface block) { blocks.insert(block); });
  results.set(cast<OpResult>(getBlocks()), blocks);
  return DiagnosedSilenceableFailure::success();
}

void FuseOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  onlyReadsHandle(getTargetMutable(), effects);
  producesHandle(getOperation()->getOpResults(), effects);
  modifiesPayload(effects);
}

DiagnosedSilenceableFailure SetSchedulesOp::apply(TransformRewriter &rewriter,
                                                  TransformResults &results,
                                                  TransformState &state) {
  for (Operation *target : state.getPayloadOps(getTarget()))
    if (!isa<BlockOpInterface>(target))
      return rejectTarget(*this, target,
                          "glu.ffn, glu.gated_matmul or glu.moe");

  for (Operation *target : state.getPayloadOps(getTarget())) {
    auto block = cast<BlockOpInterface>(target);
    auto set = [&](ArrayAttr schedules) {
      rewriter.modifyOpInPlace(block,
                               [&] { block.setSchedulesAttr(schedules); });
    };
    ArrayAttr before = block.getSchedulesAttr();
    set(getSchedules());
    if (failed(mlir::verify(block))) {
      set(before);
      return DiagnosedSilenceableFailure::definiteFailure();
    }
  }
  return DiagnosedSilenceableFailure::success();
}

void SetSchedulesOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  onlyReadsHandle(getTargetMutable(), effects);
  modifiesPayload(effects);
}

namespace {
struct GluExtension final : TransformDialectExtension<GluExtension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(GluExtension)
  using Base::Base;

  void init() {
    declareGeneratedDialect<GluDialect>();
    declareGeneratedDialect<linalg::LinalgDialect>();
    declareGeneratedDialect<scf::SCFDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "glu/Dialect/Glu/TransformOps/GluTransformOps.cpp.inc"
        >();
  }
};
} // namespace

void glu::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<GluExtension>();
}
