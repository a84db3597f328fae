//===- Float.cpp - Floating-point arithmetic ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include <cfenv>
#include <cmath>

using llvm::RoundingMode;

namespace mlir::glu::standin {
namespace {

/// f32 is computed as float, so that it is rounded once. The rest use double.
struct Operation {
  Operation() = default;
  template <typename Function>
  Operation(Function function, unsigned noisyBits = 0)
      : onFloat(function), onDouble(function), noisyBits(noisyBits) {}

  float (*onFloat)(float, float, float) = nullptr;
  double (*onDouble)(double, double, double) = nullptr;
  /// The low bits of an f32 result that the error bound of .approx leaves
  /// open. They are cleared, so that no test relies on more than is promised.
  unsigned noisyBits = 0;
};

} // namespace

/// Ignores a NaN, and takes -0 to be less than +0.
template <typename Real>
static Real minimum(Real a, Real b) {
  return a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b);
}

static Operation findOperation(llvm::StringRef name) {
  static const llvm::StringMap<Operation> operations = {
      {"add", [](auto a, auto b, auto) { return a + b; }},
      {"sub", [](auto a, auto b, auto) { return a - b; }},
      {"mul", [](auto a, auto b, auto) { return a * b; }},
      {"div", [](auto a, auto b, auto) { return a / b; }},
      {"fma", [](auto a, auto b, auto c) { return std::fma(a, b, c); }},
      {"mad", [](auto a, auto b, auto c) { return std::fma(a, b, c); }},
      {"neg", [](auto a, auto, auto) { return -a; }},
      {"abs", [](auto a, auto, auto) { return std::abs(a); }},
      {"min", [](auto a, auto b, auto) { return minimum(a, b); }},
      {"max", [](auto a, auto b, auto) { return -minimum(-a, -b); }},
      {"copysign", [](auto a, auto b, auto) { return std::copysign(b, a); }},
      {"rcp", [](auto a, auto, auto) { return 1 / a; }},
      {"sqrt", [](auto a, auto, auto) { return std::sqrt(a); }},
      {"rsqrt", [](auto a, auto, auto) { return 1 / std::sqrt(a); }},
      {"ex2", {[](auto a, auto, auto) { return std::exp2(a); }, 1}},
      {"lg2", {[](auto a, auto, auto) { return std::log2(a); }, 1}},
      {"sin", {[](auto a, auto, auto) { return std::sin(a); }, 3}},
      {"cos", {[](auto a, auto, auto) { return std::cos(a); }, 3}},
      {"tanh", {[](auto a, auto, auto) { return std::tanh(a); }, 12}}};
  return operations.lookup(name);
}

static Action withRounding(RoundingMode mode, Action action) {
  if (mode == RoundingMode::NearestTiesToEven)
    return action;
  int direction = mode == RoundingMode::TowardZero       ? FE_TOWARDZERO
                  : mode == RoundingMode::TowardNegative ? FE_DOWNWARD
                                                         : FE_UPWARD;
  return [=](Warp &w, Mask lanes) {
    std::fesetround(direction);
    action(w, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

Action decodeFloat(Statement &s) {
  Operation operation = findOperation(s.name);
  if (!operation.onFloat || s.modifiers.empty() ||
      !Type::parse(s.modifiers.back()).value_or(Type{}).isFloat())
    return nullptr;
  Type type = s.takeType();
  RoundingMode mode = s.takeRounding();
  bool ftz = s.take("ftz"), saturates = s.take("sat"), relu = s.take("relu");
  bool keepsNaN = s.take("NaN");
  if (s.takeAny({"approx", "full"}) == "approx" && s.name == "div")
    operation = [](auto a, auto b, auto) {
      return a * (std::abs(b) > 0x1p126f ? 0 / b : 1 / b);
    };
  if ((s.name == "min" || s.name == "max") && s.operands.size() != 3)
    reject("{0} is modelled only with two sources", s.name);

  // By far the most frequent case.
  if (type.bits == 32 && !ftz && !saturates && !keepsNaN &&
      !operation.noisyBits)
    return withRounding(
        mode, mapLanes(s, [f = operation.onFloat](uint32_t a, uint32_t b,
                                                  uint32_t c) {
          using llvm::bit_cast;
          float result =
              f(bit_cast<float>(a), bit_cast<float>(b), bit_cast<float>(c));
          return std::isnan(result) ? 0x7fffffff : bit_cast<uint32_t>(result);
        }));

  auto evaluate = [=](uint64_t a, uint64_t b, uint64_t c) {
    double x = type.decode(a), y = type.decode(b), z = type.decode(c);
    if (ftz)
      x = type.flush(x), y = type.flush(y), z = type.flush(z);
    double result = type.bits == 32 ? operation.onFloat(x, y, z)
                                    : operation.onDouble(x, y, z);
    if (keepsNaN && std::isunordered(x, y))
      result = NAN;
    if (saturates)
      result = result > 0 ? std::min(result, 1.0) : 0;
    if (relu && result < 0)
      result = 0;
    uint64_t bits = type.encode(ftz ? type.flush(result) : result);
    if (type.bits == 32 && !std::isnan(result))
      bits &= llvm::maskTrailingZeros<uint64_t>(operation.noisyBits);
    return bits;
  };
  return withRounding(
      mode, mapLanes(s, [=](uint64_t a, uint64_t b, uint64_t c) {
        uint64_t low = evaluate(a, b, c);
        return type.count == 1
                   ? low
                   : low | evaluate(a >> 16, b >> 16, c >> 16) << 16;
      }));
}

} // namespace mlir::glu::standin
