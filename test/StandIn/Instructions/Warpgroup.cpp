//===- Warpgroup.cpp - wgmma and setmaxnreg -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile.h"

#include <cstring>

namespace mlir::glu::standin {
namespace {

/// A factor of wgmma in shared memory, as the ISA's canonical layouts place it.
/// `outer` counts along M for A, and along N for B.
class SharedMatrix {
public:
  SharedMatrix(uint64_t descriptor, bool isKMajor)
      : start(getField(descriptor, 0)), leading(getField(descriptor, 16)),
        stride(getField(descriptor, 32)),
        span(descriptor >> 62 ? 256 >> (descriptor >> 62) : 16),
        isKMajor(isKMajor) {
    if (descriptor >> 49 & 7 || swizzle(start, span) != start)
      undefined("a matrix that starts inside its swizzle pattern needs a base "
                "offset, which is not modelled");
  }

  /// Calls `body(address, outer, k)` for each run of 8 contiguous elements in
  /// `count` rows or columns.
  template <typename Body>
  void forEachRun(unsigned first, unsigned count, Body body) const {
    for (unsigned outer = first; outer < first + count;
         outer += isKMajor ? 1 : 8)
      for (unsigned k = 0; k < tileDepth; k += isKMajor ? 8 : 1)
        body(swizzle(start + getOffset(outer, k), span), outer - first, k);
  }

  /// Calls `body(outer, k, value)` for each element of those.
  template <typename Body>
  void forEachElement(SharedMemory &shared, Type type, unsigned first,
                      unsigned count, Body body) const {
    forEachRun(first, count, [&](uint32_t address, unsigned outer, unsigned k) {
      uint16_t run[8];
      std::memcpy(run, shared.locate(address, sizeof(run)), sizeof(run));
      for (uint16_t element : run) {
        body(outer, k, type.decodeHalf(element));
        ++(isKMajor ? k : outer);
      }
    });
  }

private:
  static uint32_t getField(uint64_t descriptor, unsigned bit) {
    return (descriptor >> bit & 0x3fff) << 4;
  }

  uint32_t getOffset(unsigned outer, unsigned k) const {
    bool isSwizzled = span > 16;
    if (isKMajor)
      return outer % 8 * span + outer / 8 * stride +
             k / 8 * (isSwizzled ? 16 : leading);
    if (!isSwizzled)
      return outer / 8 * stride + k % 8 * span + k / 8 * leading;
    return outer * 2 % span + outer * 2 / span * leading + k % 8 * span +
           k / 8 * stride;
  }

  uint32_t start, leading, stride, span;
  bool isKMajor;
};

struct Wgmma {
  void issue(Warp &w, Mask lanes) const;
  void claimAccumulators(Warp &w, uint32_t group) const;
  void multiply(Warp &w, SharedMatrix a, SharedMatrix b,
                bool accumulates) const;

  Type type;
  unsigned width;
  llvm::SmallVector<Row, 4> accumulators;
  Row descriptorA, descriptorB, scaleD;
  float sign;
  bool transposesA, transposesB;
};

} // namespace

static Warpgroup &getWarpgroup(Warp &w, Mask lanes) {
  requireWholeWarp(lanes);
  if (w.index / warpsPerGroup >= w.block.warpgroups.size())
    undefined("the warp is not part of a whole warpgroup");
  return w.block.warpgroups[w.index / warpsPerGroup];
}

static unsigned getFirstRow(const Warp &w) {
  return w.index % warpsPerGroup * tileRows;
}

void checkAccumulators(Warp &w, const Instruction &instruction) {
  for (Row row : instruction.accumulators) {
    Warp::Accumulator &state = w.accumulators[row];
    if (state.group > w.awaitedWgmmaGroup)
      undefined("an accumulator is used before wgmma.wait_group");
    // LLVM places the moves of tied operands freely, and ptxas resolves them.
    if (!instruction.isMove)
      state.fencesAtUse = w.wgmmaFences;
  }
}

void Wgmma::claimAccumulators(Warp &w, uint32_t group) const {
  for (Row row : accumulators) {
    Warp::Accumulator &state = w.accumulators[row];
    if (state.fencesAtUse == w.wgmmaFences)
      undefined("an accumulator needs a wgmma.fence before this wgmma");
    if (state.group > w.awaitedWgmmaGroup && state.width != width)
      undefined("an accumulator is in use by a wgmma of another shape");
    state.group = group;
    state.width = width;
  }
}

void Wgmma::multiply(Warp &w, SharedMatrix a, SharedMatrix b,
                     bool accumulates) const {
  static constexpr Row zeros[] = {zeroRow, zeroRow, zeroRow, zeroRow};
  TileA left;
  a.forEachElement(
      w.block.shared, type, getFirstRow(w), tileRows,
      [&](unsigned m, unsigned k, float value) { left[m][k] = sign * value; });
  for (unsigned column = 0; column < width; column += tileColumns) {
    TileB right;
    b.forEachElement(
        w.block.shared, type, column, tileColumns,
        [&](unsigned n, unsigned k, float value) { right[k][n] = value; });
    const Row *d = &accumulators[column / 2];
    multiplyTile(w, left, right, accumulates ? d : zeros, d);
  }
}

void Wgmma::issue(Warp &w, Mask lanes) const {
  Warpgroup &warpgroup = getWarpgroup(w, lanes);
  std::array<uint64_t, 3> identity = {w.line,
                                      w.getUniform(descriptorA, lanes, 64),
                                      w.getUniform(descriptorB, lanes, 64)};
  if (w.wgmmaCount == warpgroup.issued.size())
    warpgroup.issued.push_back(identity);
  if (warpgroup.issued[w.wgmmaCount++] != identity)
    undefined(
        "the warps of a warpgroup disagree on a wgmma or its descriptors");

  uint32_t group = w.wgmmas.getCommitted() + 1;
  claimAccumulators(w, group);
  SharedMatrix a(identity[1], !transposesA), b(identity[2], !transposesB);
  auto id =
      w.block.shared.record({{warpgroup.agent, group}, w.line, Access::Async});
  auto read = [&](uint32_t address, unsigned, unsigned) {
    w.block.shared.read(address, 16, id, w.clock);
  };
  a.forEachRun(getFirstRow(w), tileRows, read);
  b.forEachRun(0, width, read);
  bool accumulates = w.getUniform(scaleD, lanes, 1);
  w.wgmmas.add(
      [this, &w, a, b, accumulates] { multiply(w, a, b, accumulates); });
}

static Action decodeMultiply(Statement &s) {
  s.expect({"f32"});
  if (s.operands.size() != 8)
    reject("wgmma is modelled only with both factors in shared memory");
  unsigned width = s.operand(0).rows.size() * 2;
  if (width % tileColumns || width > 256)
    reject("wgmma cannot be {0} wide", width);
  s.expect({llvm::formatv("m64n{0}k16", width).str()});
  Wgmma wgmma{takeFactorType(s),
              width,
              s.operand(0).rows,
              s.row(1),
              s.row(2),
              s.row(3),
              float(s.constant(4) * s.constant(5)),
              s.constant(6) != 0,
              s.constant(7) != 0};
  s.instruction.isWgmma = true;
  s.instruction.accumulators.resize(wgmma.accumulators.size());
  return [wgmma](Warp &w, Mask lanes) { wgmma.issue(w, lanes); };
}

/// A wgmma-group belongs to the warpgroup, so one warp's wait ends it for all.
static void waitForGroups(Warp &w, Mask lanes, unsigned allowed) {
  Agent agent = getWarpgroup(w, lanes).agent;
  uint32_t group = w.wgmmas.getAwaited(allowed);
  auto first = w.block.warps.begin() + w.index / warpsPerGroup * warpsPerGroup;
  auto members = llvm::make_range(first, first + warpsPerGroup);
  if (llvm::any_of(members, [&](Warp &member) {
        return member.wgmmas.getCommitted() < group;
      })) {
    w.stall = Warp::Stall::Retry;
    return;
  }
  for (Warp &member : members)
    member.wgmmas.completeThrough(group);
  w.awaitedWgmmaGroup = std::max(w.awaitedWgmmaGroup, group);
  w.clock.see({agent, group});
}

/// The registers that ptxas gives each thread of a kernel that uses setmaxnreg.
static unsigned getRegistersAtEntry(const Kernel &kernel) {
  if (kernel.maxRegisters)
    return kernel.maxRegisters;
  auto threads =
      kernel.requiredThreads ? kernel.requiredThreads : kernel.maxThreads;
  if (!threads)
    undefined("setmaxnreg needs .maxnreg, .maxntid or .reqntid");
  return std::min<uint64_t>(
      llvm::alignDown(65536 / (volume(*threads) * kernel.minBlocksPerSm), 8),
      256);
}

static Action decodeSetMaxRegisters(Statement &s) {
  s.expect({"u32"});
  bool increases = s.takeAny({"inc", "dec"}) == "inc";
  unsigned wanted = s.constant(0);
  if (wanted < 24 || wanted > 256 || wanted % 8)
    reject("a thread cannot have {0} registers", wanted);
  return [=](Warp &w, Mask lanes) {
    getWarpgroup(w, lanes);
    unsigned held =
        w.registerLimit ? w.registerLimit : getRegistersAtEntry(w.grid.kernel);
    if (increases ? wanted < held : wanted > held)
      undefined("this setmaxnreg cannot go from {0} to {1}", held, wanted);
    if (wanted > held + w.block.freeRegisters) {
      w.stall = Warp::Stall::Retry;
      return;
    }
    w.block.freeRegisters += held - wanted;
    w.registerLimit = wanted;
    ++w.grid.progress;
  };
}

Action decodeWarpgroup(Statement &s) {
  if (s.name != "wgmma" && s.name != "setmaxnreg")
    return nullptr;
  s.requireSm90a();
  s.expect({"sync", "aligned"});
  s.converge();
  if (s.name == "setmaxnreg")
    return decodeSetMaxRegisters(s);
  if (s.take("fence"))
    return [](Warp &w, Mask) { ++w.wgmmaFences; };
  if (s.take("commit_group"))
    return [](Warp &w, Mask) {
      w.wgmmas.commit();
      ++w.grid.progress;
    };
  if (s.take("wait_group"))
    return [allowed = s.constant(0)](Warp &w, Mask lanes) {
      waitForGroups(w, lanes, allowed);
    };
  s.expect({"mma_async"});
  return decodeMultiply(s);
}

} // namespace mlir::glu::standin
