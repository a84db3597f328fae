//===- Activations.cpp - Spellings of the named activations ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScalarBuilder.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
using Factors = SmallVector<Value>;

/// Every named activation but the sigmoid is a product of `x` and an S-shaped
/// function of `x`. So the namer takes a product apart, however it is
/// bracketed, and looks for those factors among any others.
class Namer {
public:
  explicit Namer(ScalarBuilder &scalars) : scalars(scalars) {}

  Value nameQuotient(arith::DivFOp quotient);
  Value nameProduct(Value product);

private:
  Value nameSwish(Value product, SigmoidOp sigmoid);
  Value nameGelu(Value product, Value step);

  Value matchGeluArgument(Value scaled);
  Value matchGeluTanhArgument(Value polynomial);
  bool isCubic(Value sum, Value x, bool isDividedByX);
  bool isProduct(Value product, std::optional<double> constant, Value x,
                 unsigned power);

  template <typename OpT>
  Value otherOperand(Value value, double constant);
  bool take(Factors &factors, double constant);
  Value negate(Value value);
  Value multiply(Value first, const Factors &others);

  ScalarBuilder &scalars;
};
} // namespace

/// The factors of `product`, with `whole` left in one piece.
static Factors getFactors(Value product, Value whole = nullptr,
                          unsigned depth = 4) {
  Operation *op = product.getDefiningOp();
  if (!op || product == whole || depth == 0)
    return {product};
  if (isa<arith::MulFOp>(op)) {
    Factors factors = getFactors(op->getOperand(0), whole, depth - 1);
    factors.append(getFactors(op->getOperand(1), whole, depth - 1));
    return factors;
  }
  return {product};
}

/// Removes one factor that satisfies `predicate`.
static bool takeIf(Factors &factors, function_ref<bool(Value)> predicate) {
  Value *found = llvm::find_if(factors, predicate);
  if (found == factors.end())
    return false;
  factors.erase(found);
  return true;
}

static bool takeValue(Factors &factors, Value value) {
  return takeIf(factors, [&](Value factor) { return factor == value; });
}

bool Namer::take(Factors &factors, double constant) {
  return takeIf(factors,
                [&](Value x) { return scalars.isRounded(x, constant); });
}

/// The `x` of `x op constant`, for an op that commutes, or null.
template <typename OpT>
Value Namer::otherOperand(Value value, double constant) {
  auto op = value ? value.getDefiningOp<OpT>() : nullptr;
  if (!op)
    return nullptr;
  Factors operands(op->getOperands());
  return take(operands, constant) ? operands.front() : nullptr;
}

Value Namer::negate(Value value) {
  if (auto negation = value.getDefiningOp<arith::NegFOp>())
    return negation.getOperand();
  if (auto product = value.getDefiningOp<arith::MulFOp>()) {
    for (unsigned side : {0, 1}) {
      Value factor = product.getOperand(side);
      Value other = product.getOperand(1 - side);
      if (auto negation = factor.getDefiningOp<arith::NegFOp>())
        return scalars.create<arith::MulFOp>(negation.getOperand(), other);
      if (FloatAttr constant = scalars.getWritten(factor))
        return scalars.create<arith::MulFOp>(
            other, scalars.getConstant(FloatAttr::get(constant.getType(),
                                                      -constant.getValue())));
    }
  }
  return scalars.create<arith::NegFOp>(value);
}

Value Namer::multiply(Value first, const Factors &others) {
  for (Value factor : others)
    first = scalars.create<arith::MulFOp>(first, factor);
  return first;
}

/// `1 / (1 + exp(-x))` and `x / (1 + exp(-beta * x))`.
Value Namer::nameQuotient(arith::DivFOp quotient) {
  Value power = otherOperand<arith::AddFOp>(quotient.getRhs(), 1);
  auto exp = power ? power.getDefiningOp<math::ExpOp>() : nullptr;
  if (!exp)
    return nullptr;
  Value sigmoid = scalars.create<SigmoidOp>(negate(exp.getOperand()));
  if (scalars.isRounded(quotient.getLhs(), 1))
    return sigmoid;
  return nameProduct(multiply(sigmoid, {quotient.getLhs()}));
}

Value Namer::nameSwish(Value product, SigmoidOp sigmoid) {
  auto name = [&](Value x, float beta) -> Value {
    Factors factors = getFactors(product, x);
    if (!takeValue(factors, x) || !takeValue(factors, sigmoid))
      return nullptr;
    Value swish = beta == 1 ? scalars.create<SwishOp>(x)
                            : scalars.create<SwishOp>(x, APFloat(beta));
    return multiply(swish, factors);
  };
  if (Value swish = name(sigmoid.getOperand(), 1))
    return swish;
  auto scaled = sigmoid.getOperand().getDefiningOp<arith::MulFOp>();
  if (!scaled)
    return nullptr;
  for (unsigned side : {0, 1})
    if (FloatAttr beta = scalars.getWritten(scaled.getOperand(side));
        beta && beta.getValue().isFiniteNonZero())
      return name(scaled.getOperand(1 - side), beta.getValueAsDouble());
  return nullptr;
}

/// The `x` of `x / sqrt(2)`, or null.
Value Namer::matchGeluArgument(Value scaled) {
  if (auto quotient = scaled.getDefiningOp<arith::DivFOp>();
      quotient && scalars.isRounded(quotient.getRhs(), llvm::numbers::sqrt2))
    return quotient.getLhs();
  return otherOperand<arith::MulFOp>(scaled, llvm::numbers::inv_sqrt2);
}

/// Whether `product` is `x` to the `power`, times the constant if there is one.
bool Namer::isProduct(Value product, std::optional<double> constant, Value x,
                      unsigned power) {
  Factors factors = getFactors(product, x);
  if (constant && !take(factors, *constant))
    return false;
  double degree = 0;
  for (Value factor : factors) {
    Operation *op = factor.getDefiningOp();
    APFloat real(0.0);
    APInt whole;
    if (factor == x)
      degree += 1;
    else if (!isa_and_present<math::PowFOp, math::FPowIOp>(op) ||
             op->getOperand(0) != x)
      return false;
    else if (matchPattern(op->getOperand(1), m_ConstantInt(&whole)) &&
             whole.isStrictlyPositive())
      degree += whole.signedRoundToDouble();
    else if (matchPattern(op->getOperand(1), m_ConstantFloat(&real)) &&
             real.isInteger() && !real.isNegative())
      degree += real.convertToDouble();
    else
      return false;
  }
  return degree == power;
}

/// Whether `sum` is `x + 0.044715 * x^3`, or that divided by `x`.
bool Namer::isCubic(Value sum, Value x, bool isDividedByX) {
  constexpr double kCubic = 0.044715;
  if (isDividedByX) {
    Value square = otherOperand<arith::AddFOp>(sum, 1);
    return square && isProduct(square, kCubic, x, 2);
  }
  auto add = sum.getDefiningOp<arith::AddFOp>();
  if (!add)
    return false;
  Factors terms(add->getOperands());
  return takeValue(terms, x) && isProduct(terms.front(), kCubic, x, 3);
}

/// The `x` of `sqrt(2/pi) * (x + 0.044715 * x^3)`, or null.
Value Namer::matchGeluTanhArgument(Value polynomial) {
  Factors factors = getFactors(polynomial);
  if (!take(factors, llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi))
    return nullptr;
  if (factors.size() == 2)
    for (unsigned side : {0, 1})
      if (isCubic(factors[side], factors[1 - side], /*isDividedByX=*/true))
        return factors[1 - side];
  if (factors.size() == 1 && factors[0].getDefiningOp())
    for (Value x : factors[0].getDefiningOp()->getOperands())
      if (isCubic(factors[0], x, /*isDividedByX=*/false))
        return x;
  return nullptr;
}

/// `step` may be `1 + erf(...)`, `erfc(-...)` or `1 + tanh(...)`.
Value Namer::nameGelu(Value product, Value step) {
  Value curve = otherOperand<arith::AddFOp>(step, 1);
  Operation *op = curve ? curve.getDefiningOp() : nullptr;
  bool isTanh = isa_and_present<math::TanhOp>(op);
  Value x;
  if (isTanh)
    x = matchGeluTanhArgument(op->getOperand(0));
  else if (isa_and_present<math::ErfOp>(op))
    x = matchGeluArgument(op->getOperand(0));
  else if (auto erfc = step.getDefiningOp<math::ErfcOp>())
    x = matchGeluArgument(negate(erfc.getOperand()));
  if (!x)
    return nullptr;

  Factors factors = getFactors(product, x);
  if (!takeValue(factors, x) || !takeValue(factors, step) ||
      !take(factors, 0.5))
    return nullptr;
  return multiply(isTanh ? scalars.create<GeluTanhOp>(x)
                         : scalars.create<GeluOp>(x),
                  factors);
}

Value Namer::nameProduct(Value product) {
  for (Value factor : getFactors(product)) {
    auto sigmoid = factor.getDefiningOp<SigmoidOp>();
    if (Value named =
            sigmoid ? nameSwish(product, sigmoid) : nameGelu(product, factor))
      return named;
  }
  return nullptr;
}

Value glu::nameActivation(ScalarBuilder &scalars, Value value) {
  if (!value.getType().isF32())
    return value;
  Value named;
  if (auto quotient = value.getDefiningOp<arith::DivFOp>())
    named = Namer(scalars).nameQuotient(quotient);
  else if (value.getDefiningOp<arith::MulFOp>())
    named = Namer(scalars).nameProduct(value);
  return named ? named : value;
}
