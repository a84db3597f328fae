//===- Integer.cpp - Integer and bit arithmetic ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include "llvm/ADT/APInt.h"

using llvm::StringRef;

namespace mlir::glu::standin {

using Word = uint64_t;

static Word multiplyHigh(Type type, Word a, Word b) {
  if (type.bits < 64)
    return a * b >> type.bits;
  llvm::APInt x(64, a), y(64, b);
  return (type.kind == Type::Signed ? llvm::APIntOps::mulhs(x, y)
                                    : llvm::APIntOps::mulhu(x, y))
      .getZExtValue();
}

/// add, sub, mul and mad, and the forms that read or write the carry flag.
static Action decodeSum(Statement &s, StringRef name, bool readsCarry) {
  Type type = s.takeType();
  bool writesCarry = s.take("cc"), subtracts = name == "sub";
  bool multiplies = name == "mul" || name == "mad";
  bool high = multiplies && s.takeAny({"lo", "hi", "wide"}) == "hi";
  auto getFirst = [=](Word a, Word b) {
    if (!multiplies)
      return a;
    a = type.extend(a), b = type.extend(b);
    return high ? multiplyHigh(type, a, b) : a * b;
  };
  if (!readsCarry && !writesCarry)
    return mapLanes(s, [=](Word a, Word b, Word c) {
      return getFirst(a, b) + (multiplies ? c : subtracts ? -b : b);
    });
  return [=, d = s.row(0), a = s.row(1), b = s.row(2),
          addend = s.row(multiplies ? 3 : 2)](Warp &w, Mask lanes) {
    Word used = llvm::maxUIntN(type.bits);
    w.forEach(lanes, [&](unsigned l) {
      __uint128_t x = getFirst(w[a][l], w[b][l]) & used,
                  y = w[addend][l] & used;
      y += readsCarry && (w[carryRow][l] & 1);
      __uint128_t sum = subtracts ? x - y : x + y;
      w[d][l] = sum;
      if (writesCarry)
        w[carryRow][l] = sum >> type.bits;
    });
  };
}

static Word divide(Type type, Word a, Word b) {
  // The result for a zero divisor is unspecified, but it is no fault.
  if (b == 0)
    return ~Word(0);
  if (type.kind != Type::Signed)
    return a / b;
  return int64_t(b) == -1 ? -a : Word(int64_t(a) / int64_t(b));
}

static Word shiftRight(Type type, Word a, uint32_t amount) {
  if (type.kind == Type::Signed)
    return int64_t(a) >> std::min(amount, 63u);
  return amount < 64 ? a >> amount : 0;
}

static Word extractField(Type type, Word a, uint8_t start, uint8_t length) {
  if (length == 0)
    return 0;
  return Type{type.kind, std::min(length, type.bits)}.extend(
      shiftRight(type, a, start));
}

static Word permuteBytes(Word a, Word b, Word selectors) {
  Word bytes = b << 32 | uint32_t(a), result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    int8_t byte = bytes >> 8 * (selectors & 7);
    result |= Word(uint8_t(selectors & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

static Action decodeFunnelShift(Statement &s) {
  bool left = s.takeAny({"l", "r"}) == "l";
  bool clamps = s.takeAny({"clamp", "wrap"}) == "clamp";
  s.expect({"b32"});
  return mapLanes(s, [=](uint32_t low, Word high, uint32_t amount) {
    amount = clamps ? std::min(amount, 32u) : amount % 32;
    return (high << 32 | low) >> (left ? 32 - amount : amount);
  });
}

static Action decodeInsertField(Statement &s) {
  s.takeType();
  return [d = s.row(0), field = s.row(1), base = s.row(2), start = s.row(3),
          length = s.row(4)](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      unsigned shift = uint8_t(w[start][l]);
      Word mask = llvm::maskTrailingOnes<Word>(
          std::min<unsigned>(uint8_t(w[length][l]), 64));
      w[d][l] = shift >= 64 ? w[base][l]
                            : (w[base][l] & ~(mask << shift)) |
                                  (w[field][l] & mask) << shift;
    });
  };
}

Action decodeInteger(Statement &s) {
  StringRef name = s.name;
  if (llvm::is_contained({"add", "sub", "mul", "mad"}, name))
    return decodeSum(s, name, /*readsCarry=*/false);
  if (llvm::is_contained({"addc", "subc", "madc"}, name))
    return decodeSum(s, name.drop_back(), /*readsCarry=*/true);
  if (name == "shf")
    return decodeFunnelShift(s);
  if (name == "bfi")
    return decodeInsertField(s);

  // `function` gets the type, and the first two operands extended from it.
  auto typed = [&](auto function) {
    return mapLanes(s, [function, type = s.takeType()](Word a, Word b, Word c) {
      return function(type, type.extend(a), type.extend(b), c);
    });
  };
  // These take amounts and positions as .u32, whatever their type.
  auto positioned = [&](auto function) {
    return mapLanes(
        s, [function, type = s.takeType()](Word a, uint32_t b, uint32_t c) {
          return function(type, type.extend(a), b, c);
        });
  };
  if (name == "and")
    return typed([](Type, Word a, Word b, Word) { return a & b; });
  if (name == "or")
    return typed([](Type, Word a, Word b, Word) { return a | b; });
  if (name == "xor")
    return typed([](Type, Word a, Word b, Word) { return a ^ b; });
  if (name == "not")
    return typed([](Type, Word a, Word, Word) { return ~a; });
  if (name == "neg")
    return typed([](Type, Word a, Word, Word) { return -a; });
  if (name == "abs")
    return typed(
        [](Type t, Word a, Word, Word) { return t.less(a, 0) ? -a : a; });
  if (name == "min" || name == "max")
    return typed([isMin = name == "min", relu = s.take("relu")](Type t, Word a,
                                                                Word b, Word) {
      Word result = t.less(a, b) == isMin ? a : b;
      return relu && t.less(result, 0) ? 0 : result;
    });
  if (name == "div")
    return typed([](Type t, Word a, Word b, Word) { return divide(t, a, b); });
  if (name == "rem")
    return typed(
        [](Type t, Word a, Word b, Word) { return a - divide(t, a, b) * b; });
  if (name == "popc")
    return typed([](Type, Word a, Word, Word) { return llvm::popcount(a); });
  if (name == "clz")
    return typed(
        [](Type t, Word a, Word, Word) { return t.bits - llvm::bit_width(a); });
  if (name == "brev")
    return typed([](Type t, Word a, Word, Word) {
      return llvm::reverseBits(a) >> (64 - t.bits);
    });
  if (name == "prmt")
    return typed(
        [](Type, Word a, Word b, Word c) { return permuteBytes(a, b, c); });
  if (name == "shl")
    return positioned(
        [](Type, Word a, Word b, Word) { return b < 64 ? a << b : 0; });
  if (name == "shr")
    return positioned(
        [](Type t, Word a, Word b, Word) { return shiftRight(t, a, b); });
  if (name == "bfe")
    return positioned(extractField);
  return nullptr;
}

} // namespace mlir::glu::standin
