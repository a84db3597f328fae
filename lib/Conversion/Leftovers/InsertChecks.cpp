//===- InsertChecks.cpp - Errors in place of undefined behaviour ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/SizeChecks.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUINSERTCHECKSPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static Index getSize(KernelBuilder &b, Value shaped, int64_t dim) {
  return b.index(getDimSize(b, b.getLoc(), shaped, dim));
}

/// Each loop runs over the first dimension that it indexes alone. The others
/// must be as long, and windows such as `d0 + d1` must fit.
static void checkLoops(KernelBuilder &b, linalg::LinalgOp op) {
  if (!op.hasDynamicShape())
    return;
  SmallVector<Range> ranges = op.createLoopRanges(b, op.getLoc());
  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (auto [dim, expr] : llvm::enumerate(map.getResults())) {
      Index size = getSize(b, operand.get(), dim);
      Value fits;
      if (auto loop = dyn_cast<AffineDimExpr>(expr)) {
        fits = b.equal(size, b.index(ranges[loop.getPosition()].size));
      } else {
        SmallVector<OpFoldResult> last;
        Index iterations = 1;
        for (const Range &range : ranges) {
          last.push_back(b.value(b.index(range.size) - 1));
          iterations = min(iterations, b.index(range.size));
        }
        Index reach = b.index(affine::makeComposedFoldedAffineApply(
            b, op.getLoc(), map.getSubMap(dim), last));
        fits = b.lessOrEqual((reach + 1) * iterations, size);
      }
      emitCheck(b, op, fits,
                "dimension " + Twine(dim) + " of operand " +
                    Twine(operand.getOperandNumber()) +
                    " does not match the other operands");
    }
  }
}

static void checkExpansion(KernelBuilder &b, tensor::ExpandShapeOp op) {
  SmallVector<OpFoldResult> shape = op.getMixedOutputShape();
  for (auto [dim, group] : llvm::enumerate(op.getReassociationIndices())) {
    Index elements = 1;
    for (int64_t expanded : group)
      elements = elements * b.index(shape[expanded]);
    emitCheck(b, op, b.equal(elements, getSize(b, op.getSrc(), dim)),
              "the new shape has another number of elements");
  }
}

static void checkInsertion(KernelBuilder &b, tensor::InsertSliceOp op) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  int64_t sourceDim = 0;
  for (auto [dim, range] :
       llvm::enumerate(getOrCreateRanges(op, b, b.getLoc()))) {
    Index offset = b.index(range.offset), size = b.index(range.size);
    Index end = offset + (size - 1) * b.index(range.stride) + 1;
    Value startsInside = b.lessOrEqual(0, offset);
    emitCheck(
        b, op,
        b.both(startsInside, b.lessOrEqual(end, getSize(b, op.getDest(), dim))),
        "the slice is out of bounds");
    if (!dropped[dim])
      emitCheck(b, op, b.equal(size, getSize(b, op.getSource(), sourceDim++)),
                "the source has another size than the slice");
  }
}

static void avoidZeroDivisor(KernelBuilder &b, OpOperand &divisor) {
  Type type = divisor.get().getType();
  if (matchPattern(divisor.get(), m_NonZero()) || !type.isIntOrIndex())
    return;
  Value isZero = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                       divisor.get(), b.zero(type));
  Value one = arith::ConstantOp::create(b, b.getOneAttr(type));
  divisor.set(arith::SelectOp::create(b, isZero, one, divisor.get()));
}

static void insertChecks(Operation *op) {
  KernelBuilder b(op);
  TypeSwitch<Operation *>(op)
      .Case([&](linalg::LinalgOp op) { checkLoops(b, op); })
      .Case([&](tensor::ExpandShapeOp op) { checkExpansion(b, op); })
      .Case([&](tensor::InsertSliceOp op) { checkInsertion(b, op); })
      .Case<tensor::CastOp, tensor::ExtractOp, tensor::ExtractSliceOp,
            tensor::InsertOp>([&](Operation *op) {
        cast<RuntimeVerifiableOpInterface>(op).generateRuntimeVerification(
            b, op->getLoc(), [](Operation *op, StringRef problem) {
              return describeFailure(op, problem);
            });
      })
      .Case<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::DivSIOp,
            arith::DivUIOp, arith::FloorDivSIOp, arith::RemSIOp,
            arith::RemUIOp>(
          [&](Operation *op) { avoidZeroDivisor(b, op->getOpOperand(1)); });
}

namespace {
struct InsertChecksPass final
    : glu::impl::GluInsertChecksPassBase<InsertChecksPass> {
  void runOnOperation() override {
    // Upstream's checks move the insertion point and add ops of their own.
    SmallVector<Operation *> ops;
    getOperation()->walk([&](Operation *op) { ops.push_back(op); });
    ops.pop_back();
    llvm::for_each(ops, insertChecks);
  }
};
} // namespace
