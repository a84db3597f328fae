//===- Memory.cpp - Loads, stores, atomics and addresses ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include <cstring>

using llvm::StringRef;

namespace mlir::glu::standin {

/// Takes the ordering and scope. Returns whether the access is a strong one.
static bool takeSemantics(Statement &s) {
  s.takeScope();
  s.take("weak");
  return !s.takeAny({"volatile", "relaxed", "acquire", "release", "acq_rel"})
              .empty();
}

static unsigned takeVectorLength(Statement &s) {
  return s.take("v4") ? 4 : s.take("v2") ? 2 : 1;
}

/// ptxas may move ld.global.nc anywhere, even above griddepcontrol.wait.
static void checkReadOnly(Warp &w, uint64_t address, unsigned size) {
  if (w.grid.memory.getLatestWriter(address, size) >=
      w.grid.order.oldestRunning)
    undefined(
        "ld.global.nc reads memory that is written while the kernel runs");
}

static Action decodeLoad(Statement &s) {
  Type type = s.takeType();
  Space space = s.takeSpace();
  bool isStrong = takeSemantics(s), isReadOnly = s.take("nc");
  s.takeCacheHints();
  return [=, rows = s.rows(0, takeVectorLength(s)),
          address = s.operand(1)](Warp &w, Mask lanes) {
    unsigned size = type.bytes() * rows.size();
    if (isStrong)
      w.poll(w[address.rows[0]][w.currentLane]);
    w.forEach(lanes, [&](unsigned l) {
      Location location = w.resolve(space, address, l);
      const uint8_t *data = w.access(location, size, /*writes=*/false);
      if (isReadOnly)
        checkReadOnly(w, location.address, size);
      for (auto [i, row] : llvm::enumerate(rows)) {
        uint64_t value = 0;
        std::memcpy(&value, data + i * type.bytes(), type.bytes());
        w[row][l] = type.extend(value);
      }
    });
  };
}

static Action decodeStore(Statement &s) {
  unsigned size = s.takeType().bytes();
  Space space = s.takeSpace();
  // The arguments of a call lie in local memory.
  if (space == Space::Param)
    space = Space::Local;
  takeSemantics(s);
  s.takeCacheHints();
  return [=, address = s.operand(0),
          rows = s.rows(1, takeVectorLength(s))](Warp &w, Mask lanes) {
    ++w.grid.progress;
    w.forEach(lanes, [&](unsigned l) {
      uint8_t *data = w.access(w.resolve(space, address, l), size * rows.size(),
                               /*writes=*/true);
      for (auto [i, row] : llvm::enumerate(rows))
        std::memcpy(data + i * size, &w[row][l], size);
    });
  };
}

static uint64_t combine(StringRef operation, Type type, uint64_t old,
                        uint64_t b, uint64_t c) {
  if (type.isFloat())
    return type.encode(type.decode(old) + type.decode(b));
  if (operation == "add")
    return old + b;
  if (operation == "inc")
    return old >= b ? 0 : old + 1;
  if (operation == "dec")
    return old == 0 || old > b ? b : old - 1;
  if (operation == "cas")
    return old == b ? c : old;
  if (operation == "min" || operation == "max")
    return type.less(old, b) == (operation == "min") ? old : b;
  if (operation == "and")
    return old & b;
  if (operation == "or")
    return old | b;
  return operation == "xor" ? old ^ b : b;
}

static Action decodeAtomic(Statement &s) {
  Type type = s.takeType();
  Space space = s.takeSpace();
  takeSemantics(s);
  s.takeCacheHints();
  StringRef operation = s.takeAny(
      {"add", "inc", "dec", "cas", "min", "max", "and", "or", "xor", "exch"});
  if (s.name == "red")
    s.operands.insert(s.operands.begin(), Operand{{sinkRow}});
  return [=, d = s.row(0), address = s.operand(1), b = s.row(2),
          c = s.rowOr(3, zeroRow)](Warp &w, Mask lanes) {
    w.poll(w[address.rows[0]][w.currentLane]);
    w.forEach(lanes, [&](unsigned l) {
      Location location = w.resolve(space, address, l);
      checkAlignment(location.address, type.bytes());
      // Atomics do not race with each other.
      uint8_t *data =
          location.block
              ? location.block->shared.locate(location.address, type.bytes())
              : w.access(location, type.bytes(), /*writes=*/true);
      uint64_t old = 0;
      std::memcpy(&old, data, type.bytes());
      old = type.extend(old);
      uint64_t value = type.extend(
          combine(operation, type, old, type.extend(w[b][l]), w[c][l]));
      std::memcpy(data, &value, type.bytes());
      w.grid.progress += value != old;
      w[d][l] = old;
    });
  };
}

static Action decodeCvta(Statement &s) {
  s.expect({"u64"});
  bool toGeneric = !s.take("to");
  uint64_t window = getWindow(s.takeSpace());
  return mapLanes(s, [=](uint64_t address, uint64_t, uint64_t) {
    if (!toGeneric)
      return address - window;
    return window ? window + uint32_t(address) : address;
  });
}

static Action decodeMapa(Statement &s) {
  s.requireTarget(90);
  s.takeType();
  s.takeSpace();
  return mapLanes(s, [](uint64_t address, uint32_t rank, uint64_t) {
    return (address & ~(uint64_t(0xff) << Block::rankShift)) |
           std::min(rank, 0xffu) << Block::rankShift;
  });
}

Action decodeMemory(Statement &s) {
  if (s.name == "ld")
    return decodeLoad(s);
  if (s.name == "st")
    return decodeStore(s);
  if (s.name == "atom" || s.name == "red")
    return decodeAtomic(s);
  if (s.name == "cvta")
    return decodeCvta(s);
  if (s.name == "mapa")
    return decodeMapa(s);
  if (s.name != "prefetch" && s.name != "createpolicy" && s.name != "nanosleep")
    return nullptr;
  // These change only how long a kernel takes.
  s.modifiers.clear();
  return [](Warp &, Mask) {};
}

} // namespace mlir::glu::standin
