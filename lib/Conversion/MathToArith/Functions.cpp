//===- Functions.cpp - Functions of f32 as plain arithmetic ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Functions.h"

#include <cmath>

using namespace mlir;
using namespace mlir::glu;
namespace numbers = llvm::numbers;

// From tools/fit_polynomials.py, lowest power first.

/// (expm1(r) - r) / r^2 for |r| <= ln(2) / 2.
constexpr float kExpm1[] = {0.49999997f, 0.16666546f, 0.041667435f,
                            0.008366259f, 0.0013870648f};
/// (log1p(f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
constexpr float kLog1p[] = {-0.4999999f, 0.33333948f, -0.25001782f,
                            0.19962151f, -0.1657011f, 0.14916928f,
                            -0.1430934f, 0.087393865f};
/// log(erfc(a)) / a for a from 0 to 4.
constexpr float kLogErfc[] = {-1.1283792f,    -0.63661504f,    -0.102832586f,
                              0.019404346f,   -0.00038282818f, -0.0010532368f,
                              0.00026198963f, -4.7505105e-06f, -4.280193e-06f};
/// The upper tail of the normal distribution over exp(-a^2 / 2), up to 14.5.
constexpr float kTailNumerator[] = {0.5f, 0.4375953f, 0.1826904f, 0.0404419f,
                                    0.0040856153f};
constexpr float kTailDenominator[] = {1,           1.6730754f,  1.2002981f,
                                      0.46802554f, 0.10137941f, 0.010240995f};

constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

static Number evaluate(ArrayRef<float> polynomial, Number x) {
  Number sum = x.like(polynomial.back());
  for (float coefficient : llvm::reverse(polynomial.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

/// The leading 16 bits of `value`, whose product with an exponent is exact.
static double getLeadingBits(double value) {
  return llvm::bit_cast<float>(llvm::bit_cast<uint32_t>(float(value)) & ~0xffU);
}

//===----------------------------------------------------------------------===//
// Exponentials
//===----------------------------------------------------------------------===//

namespace {
/// 2^n * exp(r), where n is an integer and |r| is at most ln(2) / 2.
class Exponential {
public:
  /// exp(c * (x * y + correction)). No rounding of the whole argument enters r:
  /// near the end of f32's range, one would cost 64 ulp.
  Exponential(double c, Number x, std::optional<Number> y = {},
              std::optional<Number> correction = {})
      : shifted(fma(y ? x * *y : x, c / numbers::ln2, kShift)), r(x) {
    Number n = shifted - kShift;
    double period = numbers::ln2 / c, leading = getLeadingBits(period);
    r = y ? fma(x, *y, n * -leading) : fma(n, -leading, x);
    if (period != leading)
      r = fma(n, leading - period, r);
    if (correction)
      r = r + *correction;
    r = r * c;
  }

  /// 2^n, for n from -127, which gives zero, to 128, which gives infinity.
  Number getScale() const { return toScale(shifted.bits()); }
  Number getFraction() const {
    return fma(fma(evaluate(kExpm1, r), r, 1), r, 1);
  }
  Number getFractionMinusOne() const {
    return fma(evaluate(kExpm1, r), r * r, r);
  }

  /// The value for any n that 8 bits and a sign hold, subnormals included.
  Number getValue() const {
    Number n = shifted.bits() - llvm::bit_cast<int32_t>(kShift);
    Number half = n >> 1;
    Number partial = getFraction() * toScale(half + kExponentBias);
    return partial * toScale(n - half + kExponentBias);
  }
  /// The value minus one, for n from -127 to 127.
  Number getValueMinusOne() const {
    Number scale = getScale();
    return fma(getFractionMinusOne(), scale, scale - 1);
  }
  /// The value plus one, for the n that `getScale` allows.
  Number getValuePlusOne() const {
    Number scale = getScale();
    return fma(getFraction(), scale, 1);
  }

private:
  /// Adding this rounds to an integer, and leaves it biased in the low bits.
  static constexpr float kShift = 0x1.8p23f + kExponentBias;

  static Number toScale(Number biased) {
    return (biased << kMantissaBits).asF32();
  }

  Number shifted, r;
};
} // namespace

Number expand::exp(Number x) {
  return Exponential(1, x.atLeast(-105).atMost(89)).getValue();
}

Number expand::exp2(Number x) {
  return Exponential(numbers::ln2, x.atLeast(-151).atMost(129)).getValue();
}

Number expand::expm1(Number x) {
  // From 20 on, the one is lost in rounding, and the scale alone may overflow.
  Exponential exponential(1, x.atLeast(-20).atMost(89));
  Number small = copysign(exponential.getValueMinusOne(), x);
  return select(x > 20, exponential.getValue(), small);
}

Number expand::tanh(Number x) {
  Number e = Exponential(-2, abs(x).atMost(10)).getValueMinusOne();
  return copysign(e / (e + 2), x);
}

Number expand::erf(Number x) {
  Number a = abs(x).atMost(4);
  Exponential erfc(1, a * evaluate(kLogErfc, a));
  return copysign(erfc.getValueMinusOne(), x);
}

static Number getTailFactor(Number a) {
  Number numerator = evaluate(kTailNumerator, a);
  return numerator / evaluate(kTailDenominator, a);
}

Number expand::erfc(Number x) {
  Number a = abs(x).atMost(10.25);
  Number factor = getTailFactor(a * numbers::sqrt2) * 2;
  Number tail = factor * Exponential(-1, a, a).getValue();
  return select(x < 0, x.like(2) - tail, tail);
}

//===----------------------------------------------------------------------===//
// Logarithms and powers
//===----------------------------------------------------------------------===//

/// For a positive finite x = 2^n * m with m near 1, returns n and log(m).
static std::pair<Number, Number> splitLogarithm(Number x) {
  Number isSubnormal = x < std::numeric_limits<float>::min();
  Number bits = select(isSubnormal, x * (1 << kMantissaBits), x).bits();
  Number n =
      (bits - llvm::bit_cast<int32_t>(numbers::inv_sqrt2f)) >> kMantissaBits;
  Number f = (bits - (n << kMantissaBits)).asF32() - 1;
  n = select(isSubnormal, n - kMantissaBits, n);
  return {n.to<arith::SIToFPOp>(x.getBuilder().getF32Type()),
          fma(evaluate(kLog1p, f), f * f, f)};
}

/// `logarithm` if x is positive and finite, else what every logarithm gives.
static Number withLimits(Number x, Number logarithm) {
  Number limit = select(x < 0, NAN, x);
  limit = select(x == 0, -INFINITY, limit);
  Number isPositive = x > 0;
  return select(isPositive & (x < INFINITY), logarithm, limit);
}

Number expand::log(Number x) {
  auto [n, logM] = splitLogarithm(x);
  return withLimits(x, fma(n, numbers::ln2, logM));
}

Number expand::log2(Number x) {
  auto [n, logM] = splitLogarithm(x);
  return withLimits(x, fma(logM, numbers::log2e, n));
}

Number expand::log1p(Number x) {
  Number sum = x + 1;
  auto [n, logM] = splitLogarithm(sum);
  Number lostInSum = x - (sum - 1);
  Number logarithm = fma(n, numbers::ln2, logM + lostInSum / sum);
  return withLimits(sum, copysign(logarithm, x));
}

Number expand::rsqrt(Number x) {
  Number root = x.apply<math::SqrtOp>();
  return x.like(1) / root;
}

Number expand::power(Number x, int64_t exponent) {
  if (exponent < 0)
    return power(x.like(1) / x, -exponent);
  if (exponent <= 1)
    return exponent == 1 ? x : x.like(1);
  Number root = power(x, exponent / 2);
  return exponent % 2 ? root * x * root : root * root;
}

//===----------------------------------------------------------------------===//
// Named activations
//===----------------------------------------------------------------------===//

// These clamp to where the exponential's scale is exactly zero or infinity, so
// that the limits are exact and minus infinity times zero is NaN.

/// 1 + exp(-beta * x).
static Number getSigmoidDenominator(Number x, double beta) {
  auto [low, high] = std::minmax({-88.75 / beta, 32 / beta});
  return Exponential(-beta, x.atLeast(low).atMost(high)).getValuePlusOne();
}

bool expand::isOrdinaryBeta(double beta) {
  return std::abs(beta) > 0x1p-64 && std::abs(beta) < 0x1p64;
}

Number expand::sigmoid(Number x) {
  Number denominator = getSigmoidDenominator(x, 1);
  return x.like(1) / denominator;
}

Number expand::swish(Number x, double beta) {
  return x / getSigmoidDenominator(x, beta);
}

Number expand::gelu(Number x) {
  // 1 + erf would cancel for negative x, so this starts from the tail.
  Number a = abs(x).atMost(13.26);
  Exponential gaussian(-0.5, a, a);
  Number tail = getTailFactor(a);
  tail = tail * gaussian.getFraction();
  tail = tail * gaussian.getScale();
  return x * select(x < 0, tail, x.like(1) - tail);
}

Number expand::geluTanh(Number x) {
  // The function is x * sigmoid(c * x * (x^2 + k)).
  constexpr double cubic = 0.044715, k = 1 / cubic;
  constexpr double c = 2 * numbers::sqrt2 * numbers::inv_sqrtpi * cubic;
  double leading = getLeadingBits(k);
  Number a = x.atLeast(-10.06).atMost(7);
  Number sum = fma(a, a, leading);
  Number lostInSum = fma(a, a, a.like(leading) - sum) + (k - leading);
  return x / Exponential(-c, a, sum, a * lostInSum).getValuePlusOne();
}
