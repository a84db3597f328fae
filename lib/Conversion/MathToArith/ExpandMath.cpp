//===- ExpandMath.cpp - Math functions as plain arithmetic ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Functions.h"
#include "glu/Conversion/MathToArith.h"
#include "glu/Conversion/Passes.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/Activations.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/APSInt.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUEXPANDMATHPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

/// The exponent, if it is a constant integer that `expand::power` takes.
static std::optional<int64_t> matchSmallInteger(Value exponent) {
  APSInt integer(64, /*isUnsigned=*/false);
  APFloat real(0.0);
  bool isExact = false;
  if (matchPattern(exponent, m_ConstantFloat(&real)))
    real.convertToInteger(integer, APFloat::rmTowardZero, &isExact);
  else
    isExact = matchPattern(exponent, m_ConstantInt(&integer));
  if (!isExact || integer.slt(expand::kMinExponent) ||
      integer.sgt(expand::kMaxExponent))
    return std::nullopt;
  return integer.getSExtValue();
}

/// `math.fpowi` by way of libm's `pow`: LLVM's own lowering calls a helper.
static Number powerOfInteger(Number x, Number exponent) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  // The parity comes from the integer, which the conversion may round.
  Number real = exponent.to<arith::SIToFPOp>(getElementTypeOrSelf(Value(x)));
  Number magnitude = abs(x).apply<math::PowFOp>(real);
  Number isOdd(b, arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                        exponent & 1, exponent.like(0)));
  return select(isOdd, copysign(magnitude, x), magnitude);
}

namespace {
/// Replaces an op on scalars or vectors by what `expansion` returns for it and
/// its first operand, unless that is null.
template <typename Op>
struct Expand final : OpRewritePattern<Op> {
  using Expansion = std::function<Value(Op, Number)>;

  Expand(MLIRContext *context, Expansion expansion)
      : OpRewritePattern<Op>(context), expansion(std::move(expansion)) {}

  LogicalResult matchAndRewrite(Op op,
                                PatternRewriter &rewriter) const override {
    if (isa<TensorType>(op.getType()))
      return rewriter.notifyMatchFailure(op, "on tensors");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value expanded = expansion(op, Number(b, op->getOperand(0)));
    if (!expanded)
      return failure();
    rewriter.replaceOp(op, expanded);
    return success();
  }

  Expansion expansion;
};
} // namespace

static bool isF32(Value x) { return getElementTypeOrSelf(x).isF32(); }

/// Narrower floats are extended first, and so come here as f32.
static bool isWiderThanF32(Value x) {
  return getElementTypeOrSelf(x).getIntOrFloatBitWidth() > 32;
}

template <typename Op>
static void add(RewritePatternSet &patterns,
                typename Expand<Op>::Expansion expansion) {
  patterns.add<Expand<Op>>(patterns.getContext(), std::move(expansion));
}

template <typename Op>
static void addFunction(RewritePatternSet &patterns,
                        Number (*function)(Number)) {
  add<Op>(patterns, [function](Op op, Number x) -> Value {
    if (isF32(x))
      return function(x);
    return isWiderThanF32(x) ? decomposeActivation(x.getBuilder(), op)
                             : Value();
  });
}

void glu::populateExpandMathPatterns(RewritePatternSet &patterns) {
  addFunction<math::ExpOp>(patterns, expand::exp);
  addFunction<math::Exp2Op>(patterns, expand::exp2);
  addFunction<math::ExpM1Op>(patterns, expand::expm1);
  addFunction<math::LogOp>(patterns, expand::log);
  addFunction<math::Log2Op>(patterns, expand::log2);
  addFunction<math::Log1pOp>(patterns, expand::log1p);
  addFunction<math::TanhOp>(patterns, expand::tanh);
  addFunction<math::ErfOp>(patterns, expand::erf);
  addFunction<math::ErfcOp>(patterns, expand::erfc);
  addFunction<math::RsqrtOp>(patterns, expand::rsqrt);
  addFunction<SigmoidOp>(patterns, expand::sigmoid);
  addFunction<GeluOp>(patterns, expand::gelu);
  addFunction<GeluTanhOp>(patterns, expand::geluTanh);

  add<SwishOp>(patterns, [](SwishOp op, Number x) -> Value {
    double beta = op.getBeta().convertToDouble();
    if (isF32(x) && expand::isOrdinaryBeta(beta))
      return expand::swish(x, beta);
    return isF32(x) || isWiderThanF32(x)
               ? decomposeActivation(x.getBuilder(), op)
               : Value();
  });
  add<math::PowFOp>(patterns, [](math::PowFOp op, Number x) -> Value {
    std::optional<int64_t> exponent = matchSmallInteger(op.getRhs());
    return exponent && isF32(x) ? expand::power(x, *exponent) : Value();
  });
  add<math::FPowIOp>(patterns, [](math::FPowIOp op, Number x) -> Value {
    std::optional<int64_t> exponent = matchSmallInteger(op.getRhs());
    if (exponent && isF32(x))
      return expand::power(x, *exponent);
    return isF32(x) || isWiderThanF32(x)
               ? powerOfInteger(x, {x.getBuilder(), op.getRhs()})
               : Value();
  });
  add<math::ClampFOp>(patterns, [](math::ClampFOp op, Number x) -> Value {
    ImplicitLocOpBuilder &b = x.getBuilder();
    return x.apply<arith::MinimumFOp>(Number(b, op.getMax()))
        .apply<arith::MaximumFOp>(Number(b, op.getMin()));
  });
}

bool glu::needsMathLibrary(Operation *op) {
  if (isa<arith::RemFOp>(op))
    return true;
  return isa_and_present<math::MathDialect>(op->getDialect()) &&
         isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) &&
         !isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::FloorOp,
              math::FmaOp, math::RoundOp, math::RoundEvenOp, math::RsqrtOp,
              math::SqrtOp, math::TruncOp>(op);
}

namespace {
struct ExpandMathPass final : glu::impl::GluExpandMathPassBase<ExpandMathPass> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    populateExpandMathPatterns(set);
    populateExpandNarrowFloatPatterns(set, hasBF16Casts);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    // The driver's folding uncovers exponents behind casts and broadcasts.
    auto config = GreedyRewriteConfig().setRegionSimplificationLevel(
        GreedySimplifyRegionLevel::Disabled);
    if (failed(applyPatternsGreedily(getOperation(), patterns, config)))
      return signalPassFailure();

    // An unrolled kernel holds many copies of one op of the source.
    DenseSet<std::pair<Location, OperationName>> reported;
    getOperation()->walk([&](Operation *op) {
      if (needsMathLibrary(op) &&
          reported.insert({op->getLoc(), op->getName()}).second)
        remark::missed(
            op->getLoc(),
            remark::RemarkOpts::name("LibraryCall").category(getArgument()))
            << remark::reason("{0} on {1} calls the math library for each "
                              "element",
                              op->getName().getStringRef(),
                              getElementTypeOrSelf(op->getResult(0)));
    });
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
