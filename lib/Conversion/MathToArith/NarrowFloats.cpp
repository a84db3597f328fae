//===- NarrowFloats.cpp - bf16 and f16 without helper calls ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/Number.h"
#include "glu/Conversion/MathToArith.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::glu;

/// The element type of a scalar or vector. A tensor is returned as it is.
static Type getLaneType(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getElementType() : type;
}

static bool isNarrow(Type type) {
  return isa<BFloat16Type, Float16Type>(getLaneType(type));
}

static Number extendBF16(Number x) {
  return (x.bits().to<arith::ExtUIOp>(x.getBuilder().getI32Type()) << 16)
      .asF32();
}

static Number roundToBF16(Number x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Number bits = x.bits();
  Number nearestEven = bits + ((bits >> 16) & 1) + 0x7fff;
  // Rounding could carry a NaN into an infinity or a zero.
  Number quietNaN = bits | 0x400000;
  return select(x != x, quietNaN, nearestEven)
      .apply<arith::ShRUIOp>(16)
      .to<arith::TruncIOp>(b.getI16Type())
      .to<arith::BitcastOp>(b.getBF16Type());
}

/// Rounds an f64 to the f32 neighbour whose last bit is set, unless it is
/// exact. A second rounding, to fewer bits, then gives what a single one would.
static Number roundToOdd(Number x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Number nearest = x.to<arith::TruncFOp>(b.getF32Type());
  Number back = nearest.to<arith::ExtFOp>(b.getF64Type());
  Number bits = nearest.bits(), magnitude = abs(x);
  Number roundedUp = abs(back) > magnitude;
  Number towardsZero = select(roundedUp, bits - 1, bits);
  Number isExact = back == x;
  return select(isExact, bits, towardsZero | 1).asF32();
}

static LogicalResult expandExtension(arith::ExtFOp op,
                                     PatternRewriter &rewriter) {
  if (!getLaneType(op.getIn().getType()).isBF16())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Number wide = extendBF16({b, op.getIn()});
  if (Type type = getLaneType(op.getType()); !type.isF32())
    wide = wide.to<arith::ExtFOp>(type);
  rewriter.replaceOp(op, Value(wide));
  return success();
}

/// Whether `op` rounds `From` to the nearest bf16 or f16.
template <typename From>
static bool roundsToNarrow(arith::TruncFOp op) {
  auto nearest = arith::RoundingMode::to_nearest_even;
  return isa<From>(getLaneType(op.getIn().getType())) &&
         isNarrow(op.getType()) &&
         op.getRoundingmode().value_or(nearest) == nearest;
}

static LogicalResult expandF64Truncation(arith::TruncFOp op,
                                         PatternRewriter &rewriter) {
  if (!roundsToNarrow<Float64Type>(op))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(
      op, Value(roundToOdd({b, op.getIn()})
                    .to<arith::TruncFOp>(getLaneType(op.getType()))));
  return success();
}

static LogicalResult expandF32Truncation(arith::TruncFOp op,
                                         PatternRewriter &rewriter) {
  if (!roundsToNarrow<Float32Type>(op) || !getLaneType(op.getType()).isBF16())
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, Value(roundToBF16({b, op.getIn()})));
  return success();
}

namespace {
struct ComputeInF32 final : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isa<arith::ArithDialect, math::MathDialect, GluDialect>(
            op->getDialect()) ||
        isa<arith::BitcastOp, arith::ExtFOp, arith::TruncFOp, arith::SelectOp,
            arith::ScalingExtFOp, arith::ScalingTruncFOp>(op))
      return failure();
    if (llvm::none_of(op->getOperandTypes(), isNarrow) &&
        llvm::none_of(op->getResultTypes(), isNarrow))
      return failure();

    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Type f32 = b.getF32Type();
    OperationState wide(op->getLoc(), op->getName());
    wide.addAttributes(op->getAttrs());
    for (Value operand : op->getOperands())
      wide.addOperands(isNarrow(operand.getType())
                           ? Number(b, operand).to<arith::ExtFOp>(f32)
                           : operand);
    for (Type type : op->getResultTypes()) {
      auto vector = dyn_cast<VectorType>(type);
      wide.addTypes(!isNarrow(type) ? type : vector ? vector.clone(f32) : f32);
    }

    SmallVector<Value> results = rewriter.create(wide)->getResults();
    for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
      if (isNarrow(type))
        result = arith::TruncFOp::create(b, type, result);
    rewriter.replaceOp(op, results);
    return success();
  }
};
} // namespace

void glu::populateExpandNarrowFloatPatterns(RewritePatternSet &patterns,
                                            bool hasBF16Casts) {
  patterns.add<ComputeInF32>(patterns.getContext());
  patterns.add(expandF64Truncation);
  if (hasBF16Casts)
    return;
  patterns.add(expandExtension);
  patterns.add(expandF32Truncation);
}
