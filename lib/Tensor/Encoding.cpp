//===- Encoding.cpp - How a number lies in memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/Encoding.h"

#include "glu/Tensor/Types.h"
#include "llvm/Support/Endian.h"

#include <cmath>

using namespace mlir;
using namespace mlir::glu;
using llvm::bit_cast;

namespace {
/// A 16-bit float. APFloat would take ten times as long over a model's weights.
template <int MantissaBits>
struct Half {
  static constexpr int kBias = (1 << (14 - MantissaBits)) - 1;
  static constexpr uint64_t kSign = 0x8000;
  static constexpr uint64_t kInfinity = (2 * kBias + 1) << MantissaBits;

  static double powerOfTwo(int exponent) {
    return bit_cast<double>(uint64_t(exponent + 1023) << 52);
  }

  static double decode(uint64_t bits) {
    uint64_t magnitude = bits & ~kSign;
    double value = bit_cast<double>(magnitude << (52 - MantissaBits)) *
                   powerOfTwo(1023 - kBias);
    if (magnitude >= kInfinity)
      value = magnitude == kInfinity ? INFINITY : NAN;
    return bit_cast<double>(bit_cast<uint64_t>(value) | (bits & kSign) << 48);
  }

  static uint64_t encode(double value) {
    uint64_t sign = std::signbit(value) ? kSign : 0;
    if (std::isnan(value))
      return sign | kInfinity | 1 << (MantissaBits - 1);
    double magnitude = std::min(std::abs(value), powerOfTwo(kBias + 1));
    int exponent =
        std::max(int(bit_cast<uint64_t>(magnitude) >> 52) - 1023, 1 - kBias);
    // The sum rounds the magnitude to a count of units in the last place.
    double shift = powerOfTwo(exponent - MantissaBits + 52);
    uint64_t units =
        bit_cast<uint64_t>(magnitude + shift) - bit_cast<uint64_t>(shift);
    return sign | ((uint64_t(exponent + kBias - 1) << MantissaBits) + units);
  }
};
using Float16 = Half<10>;
using BFloat16 = Half<7>;
} // namespace

std::optional<Encoding> Encoding::get(Type type) {
  Kind kind;
  if (type.isInteger(1))
    kind = Kind::Bool;
  else if (type.isBF16())
    kind = Kind::BFloat;
  else if (type.isF16() || type.isF32() || type.isF64())
    kind = Kind::Float;
  else if (type.isIndex() || type.isInteger(8) || type.isInteger(16) ||
           type.isInteger(32) || type.isInteger(64))
    kind = type.isUnsignedInteger() ? Kind::Unsigned : Kind::Signed;
  else
    return std::nullopt;
  return Encoding{kind, unsigned(getElementBytes(type))};
}

std::string Encoding::getName() const {
  std::string bits = std::to_string(8 * bytes);
  switch (kind) {
  case Kind::Bool:
    return "bool";
  case Kind::Signed:
    return "int" + bits;
  case Kind::Unsigned:
    return "uint" + bits;
  case Kind::Float:
    return "float" + bits;
  case Kind::BFloat:
    return "bfloat" + bits;
  }
  llvm_unreachable("unknown kind");
}

/// Calls `function` with a zero of the unsigned type that takes `bytes`.
template <typename Function>
static auto withWord(unsigned bytes, Function function) {
  switch (bytes) {
  case 1:
    return function(uint8_t());
  case 2:
    return function(uint16_t());
  case 4:
    return function(uint32_t());
  default:
    return function(uint64_t());
  }
}

uint64_t Encoding::loadBits(const char *element) const {
  uint64_t bits = withWord(bytes, [&](auto word) -> uint64_t {
    return llvm::support::endian::read<decltype(word)>(
        element, llvm::endianness::native);
  });
  if (kind == Kind::Bool)
    return bits != 0;
  return kind == Kind::Signed ? llvm::SignExtend64(bits, 8 * bytes) : bits;
}

void Encoding::storeBits(uint64_t bits, char *element) const {
  withWord(bytes, [&](auto word) {
    llvm::support::endian::write<decltype(word)>(element, bits,
                                                 llvm::endianness::native);
  });
}

double Encoding::load(const char *element) const {
  uint64_t bits = loadBits(element);
  if (!isFloat())
    return kind == Kind::Signed ? double(int64_t(bits)) : double(bits);
  if (bytes == 2)
    return kind == Kind::BFloat ? BFloat16::decode(bits)
                                : Float16::decode(bits);
  return bytes == 4 ? bit_cast<float>(uint32_t(bits)) : bit_cast<double>(bits);
}

void Encoding::store(double value, char *element) const {
  uint64_t bits;
  if (!isFloat())
    bits = value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
  else if (bytes == 2)
    bits =
        kind == Kind::BFloat ? BFloat16::encode(value) : Float16::encode(value);
  else
    bits = bytes == 4 ? bit_cast<uint32_t>(float(value))
                      : bit_cast<uint64_t>(value);
  storeBits(bits, element);
}
