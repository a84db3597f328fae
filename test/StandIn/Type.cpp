//===- Type.cpp - PTX types and their values ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Type.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using llvm::APFloat;

namespace mlir::glu::standin {

static const llvm::fltSemantics &getSemantics(Type type) {
  if (type.bits == 16)
    return type.kind == Type::BFloat ? APFloat::BFloat() : APFloat::IEEEhalf();
  return type.bits == 32 ? APFloat::IEEEsingle() : APFloat::IEEEdouble();
}

std::optional<Type> Type::parse(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Type>>(name)
      .Case("pred", Type{Unsigned, 1})
      .Cases({"b8", "u8"}, Type{Unsigned, 8})
      .Cases({"b16", "u16"}, Type{Unsigned, 16})
      .Cases({"b32", "u32"}, Type{Unsigned, 32})
      .Cases({"b64", "u64"}, Type{Unsigned, 64})
      .Case("s8", Type{Signed, 8})
      .Case("s16", Type{Signed, 16})
      .Case("s32", Type{Signed, 32})
      .Case("s64", Type{Signed, 64})
      .Case("f16", Type{Float, 16})
      .Case("f16x2", Type{Float, 16, 2})
      .Case("bf16", Type{BFloat, 16})
      .Case("bf16x2", Type{BFloat, 16, 2})
      .Case("f32", Type{Float, 32})
      .Case("f64", Type{Float, 64})
      .Default(std::nullopt);
}

uint64_t Type::encode(double value, llvm::RoundingMode mode) const {
  if (bits == 64)
    return llvm::bit_cast<uint64_t>(value);
  if (std::isnan(value))
    return llvm::maxIntN(bits);
  if (bits == 32 && mode == llvm::RoundingMode::NearestTiesToEven)
    return llvm::bit_cast<uint32_t>(float(value));
  APFloat result(value);
  bool losesInfo;
  result.convert(getSemantics(*this), mode, &losesInfo);
  return result.bitcastToAPInt().getZExtValue();
}

uint64_t Type::encodeInteger(uint64_t value, bool isSigned,
                             llvm::RoundingMode mode) const {
  APFloat result(getSemantics(*this));
  result.convertFromAPInt(llvm::APInt(64, value), isSigned, mode);
  return result.bitcastToAPInt().getZExtValue();
}

double Type::flush(double value) const {
  double smallest = decode(bits == 64       ? uint64_t(1) << 52
                           : bits == 32     ? 1 << 23
                           : kind == BFloat ? 1 << 7
                                            : 1 << 10);
  return std::abs(value) < smallest ? std::copysign(0.0, value) : value;
}

} // namespace mlir::glu::standin
