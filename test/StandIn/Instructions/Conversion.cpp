//===- Conversion.cpp - Conversions and comparisons -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include <cmath>

using llvm::StringRef;

namespace mlir::glu::standin {

static uint64_t getLargest(Type type) {
  return llvm::maxUIntN(type.bits - (type.kind == Type::Signed));
}

static uint64_t getSmallest(Type type) {
  return type.kind == Type::Signed ? llvm::minIntN(type.bits) : 0;
}

static uint64_t saturate(Type to, Type from, uint64_t value) {
  if (from.less(value, 0))
    return std::max<int64_t>(value, getSmallest(to));
  return std::min(value, getLargest(to));
}

static uint64_t convertToInteger(Type to, Type from, double value) {
  if (std::isnan(value))
    return from.bits == 64 || to.bits == 64
               ? to.extend(uint64_t(1) << (to.bits - 1))
               : 0;
  if (value >= double(getLargest(to)))
    return getLargest(to);
  if (value <= double(int64_t(getSmallest(to))))
    return getSmallest(to);
  return value < 0 ? uint64_t(int64_t(value)) : uint64_t(value);
}

using Rounder = double (*)(double);

static Rounder takeIntegerRounding(Statement &s) {
  if (s.take("rni"))
    return std::nearbyint;
  if (s.take("rzi"))
    return std::trunc;
  if (s.take("rmi"))
    return std::floor;
  if (s.take("rpi"))
    return std::ceil;
  return nullptr;
}

static Action decodeCvt(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  llvm::RoundingMode mode = s.takeRounding();
  bool saturates = s.take("sat"), ftz = s.take("ftz");
  if (!from.isFloat())
    return mapLanes(s, [=](uint64_t a, uint64_t, uint64_t) {
      a = from.extend(a);
      if (to.isFloat())
        return to.encodeInteger(a, from.kind == Type::Signed, mode);
      return saturates ? saturate(to, from, a) : to.extend(a);
    });

  Rounder round = takeIntegerRounding(s);
  auto convert = [=, relu = s.take("relu")](uint64_t a) {
    double value = from.decode(a);
    if (ftz && from.bits == 32)
      value = from.flush(value);
    if (round)
      value = round(value);
    if (!to.isFloat())
      return convertToInteger(to, from, value);
    if (saturates)
      value = value > 0 ? std::min(value, 1.0) : 0;
    if (relu && value < 0)
      value = 0;
    return to.encode(ftz && to.bits == 32 ? to.flush(value) : value, mode);
  };
  // A pair takes its upper half from the first source.
  return mapLanes(s, [=](uint64_t a, uint64_t b, uint64_t) {
    return to.count == 1 ? convert(a) : convert(a) << 16 | convert(b);
  });
}

namespace {
enum Relation { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };
} // namespace

/// The relations for which a comparison is true.
static unsigned takeRelations(Statement &s) {
  static const std::pair<StringRef, unsigned> ordered[] = {
      {"eq", Equal},
      {"ne", Less | Greater},
      {"lt", Less},
      {"le", Less | Equal},
      {"gt", Greater},
      {"ge", Greater | Equal},
      {"lo", Less},
      {"ls", Less | Equal},
      {"hi", Greater},
      {"hs", Greater | Equal},
      {"num", Less | Equal | Greater},
      {"nan", Unordered}};
  for (auto [name, relations] : ordered) {
    if (s.take(name))
      return relations;
    if (s.take(name.str() + "u"))
      return relations | Unordered;
  }
  reject("setp has no comparison");
}

static Relation compare(Type type, bool ftz, uint64_t a, uint64_t b) {
  if (!type.isFloat()) {
    a = type.extend(a), b = type.extend(b);
    return a == b ? Equal : type.less(a, b) ? Less : Greater;
  }
  double x = type.decode(a), y = type.decode(b);
  if (ftz)
    x = type.flush(x), y = type.flush(y);
  return x == y ? Equal : x < y ? Less : x > y ? Greater : Unordered;
}

static Action decodeSetp(Statement &s) {
  Type type = s.takeType();
  unsigned relations = takeRelations(s);
  const auto &results = s.operand(0).rows;
  return [=, ftz = s.take("ftz"), p = results[0],
          q = results.size() > 1 ? results[1] : Row(sinkRow), a = s.row(1),
          b = s.row(2)](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      auto holds = [&](unsigned shift) -> bool {
        return relations &
               compare(type, ftz, w[a][l] >> shift, w[b][l] >> shift);
      };
      w[p][l] = holds(0);
      w[q][l] = type.count == 2 ? holds(16) : !w[p][l];
    });
  };
}

static Action decodeTestp(Statement &s) {
  Type type = s.takeType();
  bool finite = s.take("finite"), infinite = s.take("infinite");
  bool number = s.take("number"), notNumber = s.take("notanumber");
  return mapLanes(s, [=](uint64_t a, uint64_t, uint64_t) {
    double value = type.decode(a);
    if (std::isnan(value))
      return notNumber;
    return number || (std::isinf(value) ? infinite : finite);
  });
}

Action decodeConversion(Statement &s) {
  if (s.name == "cvt")
    return decodeCvt(s);
  if (s.name == "setp")
    return decodeSetp(s);
  if (s.name == "testp")
    return decodeTestp(s);
  return nullptr;
}

} // namespace mlir::glu::standin
