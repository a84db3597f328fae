//===- Decompose.cpp - From glu ops back to linalg ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DecomposeBlock.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/Activations.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Dialect/Glu/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUDECOMPOSEPASS
#include "glu/Dialect/Glu/Transforms/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

Value glu::decomposeActivation(ImplicitLocOpBuilder &b, Operation *op) {
  auto constant = [&](double value) -> Value {
    Type type = op->getResult(0).getType();
    TypedAttr attr = b.getFloatAttr(getElementTypeOrSelf(type), value);
    if (auto shaped = dyn_cast<ShapedType>(type))
      attr = DenseElementsAttr::get(shaped, Attribute(attr));
    return arith::ConstantOp::create(b, attr);
  };
  auto add = [&](Value x, Value y) -> Value {
    return arith::AddFOp::create(b, x, y);
  };
  auto mul = [&](Value x, Value y) -> Value {
    return b.createOrFold<arith::MulFOp>(x, y);
  };
  auto sigmoid = [&](Value x) -> Value {
    Value one = constant(1);
    Value exp = math::ExpOp::create(b, arith::NegFOp::create(b, x));
    return arith::DivFOp::create(b, one, add(exp, one));
  };
  auto gelu = [&](Value x, Value sigmoidal) {
    Value half = mul(x, constant(0.5));
    return mul(half, add(sigmoidal, constant(1)));
  };

  return TypeSwitch<Operation *, Value>(op)
      .Case([&](SigmoidOp op) { return sigmoid(op.getOperand()); })
      .Case([&](SwishOp op) {
        Value x = op.getOperand();
        return mul(x,
                   sigmoid(mul(x, constant(op.getBeta().convertToDouble()))));
      })
      .Case([&](GeluOp op) {
        Value x = op.getOperand();
        Value scaled = mul(x, constant(llvm::numbers::inv_sqrt2));
        return gelu(x, math::ErfOp::create(b, scaled));
      })
      .Case([&](GeluTanhOp op) {
        Value x = op.getOperand();
        Value cube = mul(mul(x, x), x);
        Value inner = add(x, mul(cube, constant(0.044715)));
        Value scaled = mul(
            inner, constant(llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi));
        return gelu(x, math::TanhOp::create(b, scaled));
      })
      .Default(Value());
}

namespace {
struct DecomposeBlock final : OpInterfaceRewritePattern<BlockOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(BlockOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (!op.hasPureTensorSemantics())
      return rewriter.notifyMatchFailure(op, "is on memrefs");
    for (const Projection &projection : op.getProjections())
      for (const Weight &weight : projection.weights)
        if (weight.layout.isCompact())
          return rewriter.notifyMatchFailure(op, "has a compact weight");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(op, decomposeBlock(b, op));
    return success();
  }
};

template <typename OpT>
struct DecomposeActivation final : OpRewritePattern<OpT> {
  using OpRewritePattern<OpT>::OpRewritePattern;

  LogicalResult matchAndRewrite(OpT op,
                                PatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(op, decomposeActivation(b, op));
    return success();
  }
};
} // namespace

void glu::populateDecomposeBlockPatterns(RewritePatternSet &patterns) {
  patterns.add<DecomposeBlock>(patterns.getContext());
}

void glu::populateDecomposeActivationPatterns(RewritePatternSet &patterns) {
  patterns.add<DecomposeActivation<SigmoidOp>, DecomposeActivation<SwishOp>,
               DecomposeActivation<GeluOp>, DecomposeActivation<GeluTanhOp>>(
      patterns.getContext());
}

namespace {
struct DecomposePass final : glu::impl::GluDecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateDecomposeBlockPatterns(patterns);
    populateDecomposeActivationPatterns(patterns);
    // In post-order, a region is plain arithmetic by the time it is inlined.
    walkAndApplyPatterns(getOperation(), std::move(patterns));

    WalkResult left = getOperation()->walk([](BlockOpInterface op) {
      return WalkResult(op.emitOpError(
          "on memrefs cannot be decomposed, nor with compact weights"));
    });
    if (left.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
