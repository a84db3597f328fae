//===- Bufferization.cpp - Bufferization of the glu ops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/InterfaceModels.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;

namespace {
/// The ops overwrite their destination while they still read their inputs, so
/// the analysis must keep its default of a conflict between the two.
template <typename OpT>
struct OverwritingModel final
    : DstBufferizableOpInterfaceExternalModel<OverwritingModel<OpT>, OpT> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<DestinationStyleOpInterface>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }

    // `clone` cannot drop the result.
    OperationState onBuffers(op->getLoc(), op->getName(), operands, TypeRange(),
                             op->getAttrs());
    for (Region &region : op->getRegions())
      onBuffers.addRegion()->takeBody(region);
    auto bufferized = cast<OpT>(rewriter.create(onBuffers));
    replaceOpWithBufferizedValues(rewriter, op, bufferized.getInit());
    return success();
  }
};

/// Deallocation takes an op with two regions for control flow that it does not
/// know. These hold only scalars, so it has nothing to do.
template <typename OpT>
struct DeallocationModel final
    : BufferDeallocationOpInterface::ExternalModel<DeallocationModel<OpT>,
                                                   OpT> {
  FailureOr<Operation *> process(Operation *op, DeallocationState &,
                                 const DeallocationOptions &) const {
    return op;
  }
};
} // namespace

void glu::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GluDialect *) {
    FfnOp::attachInterface<OverwritingModel<FfnOp>, DeallocationModel<FfnOp>>(
        *context);
    MoeOp::attachInterface<OverwritingModel<MoeOp>, DeallocationModel<MoeOp>>(
        *context);
    GatedMatmulOp::attachInterface<OverwritingModel<GatedMatmulOp>>(*context);
    PackOp::attachInterface<OverwritingModel<PackOp>>(*context);
  });
}
