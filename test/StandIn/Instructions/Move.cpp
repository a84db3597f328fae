//===- Move.cpp - Moves within and between lanes --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

using llvm::StringRef;

namespace mlir::glu::standin {

static Action decodeMov(Statement &s) {
  Type type = s.takeType();
  s.instruction.isMove = true;
  auto to = s.operand(0).rows, from = s.operand(1).rows;
  if (to.size() == 1 && from.size() == 1)
    return mapLanes(s, [](uint64_t a, uint64_t, uint64_t) { return a; });
  unsigned total = type.bytes() * 8;
  return [=](Warp &w, Mask lanes) {
    unsigned fromBits = total / from.size(), toBits = total / to.size();
    w.forEach(lanes, [&](unsigned l) {
      uint64_t packed = 0;
      for (auto [i, row] : llvm::enumerate(from))
        packed |= (w[row][l] & llvm::maxUIntN(fromBits)) << i * fromBits;
      for (auto [i, row] : llvm::enumerate(to))
        w[row][l] = packed >> i * toBits;
    });
  };
}

/// The lane that `lane` reads in a shuffle, unless that is out of range.
static std::optional<int> getSourceLane(StringRef mode, int lane, int b,
                                        int c) {
  b &= 31;
  int segment = c >> 8 & 31, first = lane & segment;
  int bound = first | (c & 31 & ~segment);
  int source = mode == "up"     ? lane - b
               : mode == "down" ? lane + b
               : mode == "bfly" ? lane ^ b
                                : first | (b & ~segment);
  if (mode == "up" ? source < bound : source > bound)
    return std::nullopt;
  return source;
}

static Action decodeShuffle(Statement &s) {
  s.expect({"sync", "b32"});
  StringRef mode = s.takeAny({"up", "down", "bfly", "idx"});
  s.instruction.members = s.row(4);
  return [mode, results = s.operand(0).rows, a = s.row(1), b = s.row(2),
          c = s.row(3)](Warp &w, Mask lanes) {
    std::array<uint64_t, warpSize> values;
    values.fill(~uint64_t(0));
    w.forEach(lanes, [&](unsigned l) { values[l] = w[a][l]; });
    w.forEach(lanes, [&](unsigned l) {
      std::optional<int> source = getSourceLane(mode, l, w[b][l], w[c][l]);
      w[results[0]][l] = values[source.value_or(l)];
      if (results.size() > 1)
        w[results[1]][l] = source.has_value();
    });
  };
}

static Action decodeBallot(Statement &s) {
  s.expect({"sync", "ballot", "b32"});
  s.instruction.members = s.row(2);
  return [d = s.row(0), holds = s.operand(1)](Warp &w, Mask lanes) {
    Mask votes = 0;
    w.forEach(lanes, [&](unsigned l) {
      votes |= Mask((w[holds.rows[0]][l] & 1) != holds.isNegated) << l;
    });
    w.forEach(lanes, [&](unsigned l) { w[d][l] = votes; });
  };
}

static Action decodeElect(Statement &s) {
  s.requireTarget(90);
  s.expect({"sync"});
  s.instruction.members = s.row(1);
  return [results = s.rows(0, 2)](Warp &w, Mask lanes) {
    unsigned leader = llvm::countr_zero(lanes);
    w.forEach(lanes, [&](unsigned l) {
      w[results[0]][l] = leader;
      w[results[1]][l] = l == leader;
    });
  };
}

Action decodeMove(Statement &s) {
  if (s.name == "mov")
    return decodeMov(s);
  if (s.name == "shfl")
    return decodeShuffle(s);
  if (s.name == "vote")
    return decodeBallot(s);
  if (s.name == "elect")
    return decodeElect(s);
  if (s.name != "selp")
    return nullptr;
  s.takeType();
  return mapLanes(
      s, [](uint64_t a, uint64_t b, uint64_t c) { return c & 1 ? a : b; });
}

} // namespace mlir::glu::standin
