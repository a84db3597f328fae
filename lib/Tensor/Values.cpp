//===- Values.cpp - Random tensors and their comparison -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/Values.h"

#include "glu/Tensor/Encoding.h"
#include "llvm/ADT/Sequence.h"

#include <cmath>
#include <random>

using namespace mlir;
using namespace mlir::glu;

static Encoding getEncoding(const HostTensor &tensor) {
  return *Encoding::get(tensor.getType().getElementType());
}

void glu::fillRandom(const HostTensor &tensor, uint64_t seed,
                     double deviation) {
  // The sum of four uniform numbers. std::normal_distribution is several times
  // slower, and differs between standard libraries.
  constexpr int kMax = 0xffff;
  double scale = deviation * llvm::numbers::sqrt3 / kMax;
  Encoding encoding = getEncoding(tensor);
  std::mt19937_64 generator(seed);
  for (size_t at = 0; at < tensor.getSizeInBytes(); at += encoding.bytes) {
    uint64_t bits = generator();
    int sum = (bits & kMax) + (bits >> 16 & kMax) + (bits >> 32 & kMax) +
              (bits >> 48);
    encoding.store(encoding.isFloat() ? (sum - 2 * kMax) * scale : bits & 1,
                   tensor.data() + at);
  }
}

static double getDistance(Encoding encoding, double value, double reference) {
  if (std::isfinite(value) && std::isfinite(reference))
    return std::abs(value - reference);
  char rounded[sizeof(double)];
  encoding.store(reference, rounded);
  bool agree = std::isnan(value) ? std::isnan(reference)
                                 : value == encoding.load(rounded);
  return agree ? 0 : INFINITY;
}

Difference glu::compare(const HostTensor &tensor, const HostTensor &reference) {
  Encoding encoding = getEncoding(tensor), wide = getEncoding(reference);
  Difference difference;
  double magnitude = 0;
  for (int64_t index : llvm::seq(tensor.getType().getNumElements())) {
    const char *element = tensor.data() + index * encoding.bytes;
    const char *wanted = reference.data() + index * wide.bytes;
    double value = encoding.load(element), want = wide.load(wanted);
    double distance = 0;
    if (encoding.isFloat())
      distance = getDistance(encoding, value, want);
    else if (encoding.loadBits(element) != wide.loadBits(wanted))
      distance = INFINITY;
    if (distance > difference.error)
      difference = {distance, index, value, want, difference.finiteCount};
    difference.finiteCount += std::isfinite(want);
    if (std::isfinite(value) && std::isfinite(want))
      magnitude = std::max(magnitude, std::abs(want));
  }
  if (difference.error > 0)
    difference.error /= magnitude;
  return difference;
}
