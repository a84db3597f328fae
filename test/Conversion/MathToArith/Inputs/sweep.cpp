//===- sweep.cpp - The error of each expansion over f32 -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: sweep [--stride=N] [NAME...]. Tries every Nth block of consecutive
// floats, prints the largest errors, and fails if one is past its bound.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <set>
#include <string>

using Floats = float __attribute__((vector_size(16)));

namespace {
struct Function {
  const char *name;
  Floats (*expanded)(Floats);
  double (*reference)(double);
  /// In ulp. Zero asks for equality, of a function that need not be smooth.
  double bound;
  /// Differences up to this size do not count.
  double floor;
};

struct Worst {
  double error = 0;
  float argument = 0;
};
} // namespace

constexpr uint32_t kBlock = 256;
constexpr double kActivationFloor = 1e-36;

template <typename To, typename From>
static To bitCast(From from) {
  To to;
  std::memcpy(&to, &from, sizeof(to));
  return to;
}

static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

/// Rounds to a float with `digits` significant bits and the given exponents.
static double roundTo(double x, int digits, int minExponent, int maxExponent) {
  if (!std::isfinite(x) || x == 0)
    return x;
  int quantum = std::max(std::ilogb(x), minExponent) - digits + 1;
  double rounded = std::ldexp(std::nearbyint(std::ldexp(x, -quantum)), quantum);
  return std::ilogb(rounded) > maxExponent ? x * INFINITY : rounded;
}

extern "C" {
// NOLINTBEGIN(readability-identifier-naming)
using Expanded = Floats(Floats);
Expanded expanded_sigmoid, expanded_swish, expanded_swish_1702,
    expanded_swish_negative, expanded_gelu, expanded_gelu_tanh, expanded_exp,
    expanded_exp2, expanded_expm1, expanded_log, expanded_log2, expanded_log1p,
    expanded_tanh, expanded_erf, expanded_erfc, expanded_rsqrt, expanded_cube,
    expanded_power_8, expanded_power_minus_4, expanded_round_bf16,
    expanded_round_f64_bf16, expanded_round_f64_f16;
// NOLINTEND(readability-identifier-naming)
}

#define FUNCTION(name, formula, bound, floor)                                  \
  {#name, expanded_##name, [](double x) { return formula; }, bound, floor}

static const Function kFunctions[] = {
    FUNCTION(sigmoid, sigmoid(x), 3, kActivationFloor),
    FUNCTION(swish, sigmoid(x) * x, 3, kActivationFloor),
    FUNCTION(swish_1702, sigmoid(1.702f * x) * x, 4, kActivationFloor),
    FUNCTION(swish_negative, sigmoid(-0.3f * x) * x, 4, kActivationFloor / 0.3),
    FUNCTION(gelu, std::erfc(-x *M_SQRT1_2) * x / 2, 7, kActivationFloor),
    FUNCTION(gelu_tanh,
             sigmoid(M_2_SQRTPI * M_SQRT2 * (x + 0.044715 * x * x * x)) * x, 4,
             kActivationFloor),
    FUNCTION(exp, std::exp(x), 1.5, 0),
    FUNCTION(exp2, std::exp2(x), 1.5, 0),
    FUNCTION(expm1, std::expm1(x), 2, 0),
    FUNCTION(log, std::log(x), 1.5, 0),
    FUNCTION(log2, std::log2(x), 2.5, 0),
    FUNCTION(log1p, std::log1p(x), 2, 0),
    FUNCTION(tanh, std::tanh(x), 3, 0),
    FUNCTION(erf, std::erf(x), 3.5, 0),
    FUNCTION(erfc, std::erfc(x), 7, 0),
    FUNCTION(rsqrt, 1 / std::sqrt(x), 1.5, 0),
    FUNCTION(cube, std::pow(x, 3), 1.5, 0),
    FUNCTION(power_8, std::pow(x, 8), 7, 0),
    FUNCTION(power_minus_4, std::pow(x, -4), 7, 0),
    FUNCTION(round_bf16, roundTo(x, 8, -126, 127), 0, 0),
    FUNCTION(round_f64_bf16, roundTo(x * 1.000000000001, 8, -126, 127), 0, 0),
    FUNCTION(round_f64_f16, roundTo(x * 1.000000000001, 11, -14, 15), 0, 0),
};

/// The spacing of floats around `x`.
static double getUlp(double x) {
  double binade = bitCast<double>(bitCast<uint64_t>(x) & 0x7ff0000000000000);
  return std::clamp<double>(binade, FLT_MIN, 0x1p127) * FLT_EPSILON;
}

static double getError(const Function &function, float got, double want) {
  if (std::isnan(got) || std::isnan(want))
    return std::isnan(got) == std::isnan(want) ? 0 : INFINITY;
  if (std::signbit(got) != std::signbit(want))
    return INFINITY;
  if (std::isinf(want) || (std::isinf(got) && got == float(want)))
    return got == float(want) ? 0 : INFINITY;
  // An overflow that comes early counts as the next float after the largest.
  double difference =
      std::abs(std::clamp<double>(got, -0x1p128, 0x1p128) - want);
  bool flushed =
      difference <= function.floor && std::abs(want) <= function.floor;
  return flushed ? 0 : difference / getUlp(want);
}

/// Whether the block might hold an error above `worst`. Over so short a range a
/// parabola stands in for the reference, which saves nearly all calls to libm.
static bool mayExceed(const Function &function, const float *x, const float *y,
                      double worst) {
  double first = function.reference(x[0]);
  double last = function.reference(x[kBlock - 1]);
  if (std::all_of(y, y + kBlock, [&](float value) {
        return bitCast<uint32_t>(value) == bitCast<uint32_t>(y[0]);
      }))
    return getError(function, y[0], first) > worst ||
           getError(function, y[0], last) > worst;

  constexpr int middle = kBlock / 2, end = kBlock - 1;
  double slope = (last - first) / end;
  double bend = (function.reference(x[middle]) - first - slope * middle) /
                (middle * (middle - end));
  // Some bend is lost, so errors close to the worst are looked at as well.
  double allowed =
      (worst - 0.02) * getUlp(std::min(std::abs(first), std::abs(last)));
  int suspects = 0;
  for (int i = 0; i <= end; ++i) {
    double want = first + i * (slope + bend * (i - end));
    suspects += !(std::abs(y[i] - want) <= allowed) &
                !(std::isnan(y[i]) & std::isnan(want));
  }
  return suspects > 0;
}

static void tryBlock(const Function &function, uint32_t start, Worst &worst) {
  float x[kBlock], y[kBlock];
  for (uint32_t i = 0; i < kBlock; ++i)
    x[i] = bitCast<float>(start + i);
  for (uint32_t i = 0; i < kBlock; i += sizeof(Floats) / sizeof(float)) {
    Floats lanes;
    std::memcpy(&lanes, x + i, sizeof(lanes));
    lanes = function.expanded(lanes);
    std::memcpy(y + i, &lanes, sizeof(lanes));
  }
  if (!mayExceed(function, x, y, worst.error))
    return;
  for (uint32_t i = 0; i < kBlock; ++i)
    if (double error = getError(function, y[i], function.reference(x[i]));
        error > worst.error)
      worst = {error, x[i]};
}

static Worst sweep(const Function &function, uint64_t stride) {
  Worst worst;
  // Limits, and ties for bf16 and f16, which a stride would step over.
  for (float x : {0.0f, 1.0f, FLT_MIN, FLT_MAX, INFINITY, NAN, 0x1.01p0f,
                  0x1.03p0f, 0x1.002p0f, 0x1.ffep15f, 88.72284f, 128.0f})
    for (float sign : {1, -1})
      tryBlock(function, bitCast<uint32_t>(sign * x) / kBlock * kBlock, worst);
  // A coarse pass first raises the bar for the fine one.
  for (uint64_t step : {uint64_t(4099), stride})
    for (uint64_t start = 0; start <= UINT32_MAX; start += step * kBlock)
      tryBlock(function, start, worst);
  return worst;
}

int main(int argc, char **argv) {
  unsigned stride = 1;
  std::set<std::string> names;
  for (int i = 1; i < argc; ++i)
    if (std::sscanf(argv[i], "--stride=%u", &stride) != 1)
      names.insert(argv[i]);

  bool failed = false;
  for (const Function &function : kFunctions) {
    if (!names.empty() && !names.count(function.name))
      continue;
    Worst worst = sweep(function, stride);
    bool holds = worst.error <= function.bound;
    std::printf("%-16s %5.2f ulp at %.9g%s\n", function.name, worst.error,
                worst.argument, holds ? "" : ", past its bound");
    failed |= !holds;
  }
  return failed;
}
