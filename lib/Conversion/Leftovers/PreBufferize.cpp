//===- PreBufferize.cpp - Shape a module for memory planning --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/SizeChecks.h"
#include "glu/Conversion/Passes.h"
#include "glu/Tensor/Types.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPREBUFFERIZEPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static LogicalResult verifyEntryPoint(func::FuncOp function) {
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (!fitsEntryPoint(type))
      return function.emitError()
             << "unsupported type " << type << " in the signature of @"
             << function.getName() << "; entry points take "
             << describeEntryPointTypes();
  if (!function.getBody().hasOneBlock())
    return function.emitError() << "@" << function.getName()
                                << " has branches; run --lift-cf-to-scf first";
  WalkResult calls = function.walk([](func::CallOp call) {
    return WalkResult(call.emitError() << "cannot inline @" << call.getCallee()
                                       << ": it has no body, is recursive or "
                                          "is marked no_inline");
  });
  return failure(calls.wasInterrupted());
}

/// Flattens and expands instead, which takes the sizes as values.
static void rewriteReshape(tensor::ReshapeOp op) {
  auto from = dyn_cast<RankedTensorType>(op.getSource().getType());
  auto to = dyn_cast<RankedTensorType>(op.getType());
  if (!from || !to || from.getRank() == 0 || to.getRank() == 0)
    return;

  KernelBuilder b(op);
  SmallVector<OpFoldResult> shape;
  for (int64_t dim : llvm::seq(to.getRank())) {
    Value size = b.createOrFold<tensor::ExtractOp>(op.getShape(), b.value(dim));
    shape.push_back(getValueOrCreateCastToIndexLike(b, op.getLoc(),
                                                    b.getIndexType(), size));
  }
  auto allDims = [](RankedTensorType type) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq(type.getRank()))};
  };
  auto makeDynamic = [](RankedTensorType type) {
    return type.clone(
        SmallVector<int64_t>(type.getRank(), ShapedType::kDynamic));
  };
  // With dynamic types throughout, any mix of known sizes is valid.
  Value value =
      b.createOrFold<tensor::CastOp>(makeDynamic(from), op.getSource());
  if (from.getRank() > 1)
    value = tensor::CollapseShapeOp::create(b, value, allDims(from));
  if (to.getRank() > 1)
    value = tensor::ExpandShapeOp::create(b, makeDynamic(to), value,
                                          allDims(to), shape);
  op.replaceAllUsesWith(b.createOrFold<tensor::CastOp>(to, value));
  op.erase();
}

/// The tensor that a chain of ops, which ends in `value`, writes into.
static Value findDestination(Value value) {
  while (auto result = dyn_cast<OpResult>(value)) {
    if (auto op = dyn_cast<DestinationStyleOpInterface>(result.getOwner()))
      value = op.getTiedOpOperand(result)->get();
    else if (auto loop = dyn_cast<scf::ForOp>(result.getOwner()))
      value = loop.getTiedLoopInit(result)->get();
    else
      break;
  }
  return value;
}

/// A buffer that a loop allocates has one place for all iterations, so it
/// cannot be carried to the next. Copies it to the loop's own instead.
static void carryInPlace(scf::ForOp loop) {
  Operation *yield = loop.getBody()->getTerminator();
  KernelBuilder b(yield);
  SmallVector<std::pair<OpOperand *, Value>> copies;
  for (auto [yielded, carried] :
       llvm::zip_equal(yield->getOpOperands(), loop.getRegionIterArgs())) {
    auto type = dyn_cast<RankedTensorType>(carried.getType());
    if (!type || findDestination(yielded.get()) == carried)
      continue;
    for (int64_t dim : llvm::seq(type.getRank())) {
      Index before = b.index(getDimSize(b, b.getLoc(), carried, dim));
      Index after = b.index(getDimSize(b, b.getLoc(), yielded.get(), dim));
      emitCheck(b, loop, b.equal(before, after),
                "a tensor changes its size from one iteration to the next");
    }
    // All are read before any is overwritten, as they may change places.
    yielded.set(bufferization::AllocTensorOp::create(b, type, ValueRange(),
                                                     yielded.get()));
    copies.emplace_back(&yielded, carried);
  }
  for (auto [yielded, carried] : copies)
    yielded->set(bufferization::MaterializeInDestinationOp::create(
                     b, yielded->get(), carried)
                     .getResult());
}

namespace {
struct PreBufferizePass final
    : glu::impl::GluPreBufferizePassBase<PreBufferizePass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isPublic())
        continue;
      if (failed(verifyEntryPoint(function)))
        return signalPassFailure();
      for (BlockArgument argument : function.getArguments())
        if (isa<TensorType>(argument.getType()))
          function.setArgAttr(
              argument.getArgNumber(),
              bufferization::BufferizationDialect::kWritableAttrName,
              BoolAttr::get(&getContext(), false));
      function.walk(rewriteReshape);
      function.walk(carryInPlace);
    }
  }
};
} // namespace
