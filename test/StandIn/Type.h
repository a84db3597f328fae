//===- Type.h - PTX types and their values --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_TYPE_H
#define GLU_TEST_STANDIN_TYPE_H

#include "llvm/ADT/FloatingPointMode.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/ADT/bit.h"

#include <optional>

namespace mlir::glu::standin {

/// Fills fresh memory and registers: a NaN in every floating-point type.
constexpr uint8_t poison = 0xff;

struct Type {
  enum Kind : uint8_t { Unsigned, Signed, Float, BFloat };
  Kind kind;
  uint8_t bits;
  /// Two for .f16x2 and .bf16x2.
  uint8_t count = 1;

  static std::optional<Type> parse(llvm::StringRef name);

  bool isFloat() const { return kind >= Float; }
  unsigned bytes() const { return bits * count / 8; }

  /// The low bits of `value` as this type, extended to 64. Registers may hold
  /// anything above their width, so every reader goes through here.
  uint64_t extend(uint64_t value) const {
    unsigned unused = 64 - bits * count;
    value <<= unused;
    return kind == Signed ? uint64_t(int64_t(value) >> unused)
                          : value >> unused;
  }

  bool less(uint64_t a, uint64_t b) const {
    return kind == Signed ? int64_t(a) < int64_t(b) : a < b;
  }

  float decodeHalf(uint16_t value) const {
    if (kind == BFloat)
      return llvm::bit_cast<float>(uint32_t(value) << 16);
    uint32_t sign = uint32_t(value & 0x8000) << 16;
    uint32_t magnitude = uint32_t(value & 0x7fff) << 13;
    if ((value & 0x7c00) == 0x7c00)
      return llvm::bit_cast<float>(sign | 0x7f800000 | magnitude);
    return llvm::bit_cast<float>(sign | magnitude) * 0x1p112f;
  }

  double decode(uint64_t value) const {
    if (bits == 16)
      return decodeHalf(value);
    return bits == 32 ? llvm::bit_cast<float>(uint32_t(value))
                      : llvm::bit_cast<double>(value);
  }

  /// Rounds once. NaNs narrower than f64 become PTX's canonical NaN.
  uint64_t
  encode(double value,
         llvm::RoundingMode mode = llvm::RoundingMode::NearestTiesToEven) const;
  uint64_t encodeInteger(uint64_t value, bool isSigned,
                         llvm::RoundingMode mode) const;

  /// What .ftz does to a value of this type.
  double flush(double value) const;
};

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_TYPE_H
