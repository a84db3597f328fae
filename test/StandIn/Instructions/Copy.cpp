//===- Copy.cpp - cp.async and TMA ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver/TensorMap.h"
#include "Machine/Machine.h"

#include <cstring>

namespace mlir::glu::standin {
namespace {

/// A copy whose addresses were checked at its issue, and which happens later.
struct Piece {
  void copy() const {
    std::copy_n(from, copied, to);
    std::fill(to + copied, to + size, 0);
  }

  uint8_t *to;
  const uint8_t *from;
  unsigned copied, size;
};

} // namespace

static Action decodeAsyncCopy(Statement &s) {
  bool bypassesL1 = s.take("cg");
  s.takeCacheHints();
  if (s.takeSpace() != Space::Shared || s.takeSpace() != Space::Global)
    reject("cp.async copies from global to shared memory");
  unsigned size = s.constant(2);
  if (size != 16 && (bypassesL1 || (size != 4 && size != 8)))
    reject("this cp.async cannot copy {0} bytes", size);
  return [size, to = s.operand(0), from = s.operand(1),
          limit = s.operands.back()](Warp &w, Mask lanes) {
    SharedMemory &shared = w.block.shared;
    auto id = shared.record({inFlight, w.line, Access::Generic});
    w.forEach(lanes, [&](unsigned l) {
      uint32_t copied = w[limit.rows[0]][l];
      if (limit.isPredicate)
        copied = copied & 1 ? 0 : size;
      if (copied > size)
        undefined("src-size {0} exceeds cp-size {1}", copied, size);
      uint64_t target = w.resolve(Space::Shared, to, l).address;
      uint64_t source = w.resolve(Space::Global, from, l).address;
      checkAlignment(target, size);
      Piece piece{shared.write(target, size, id, w.clock), nullptr, copied,
                  size};
      if (copied) {
        checkAlignment(source, size);
        piece.from = w.accessGlobal(source, copied, /*writes=*/false);
      }
      w.threads[l].copies.add([piece, id, &w] {
        piece.copy();
        w.block.shared.get(id).event = w.now;
      });
    });
  };
}

/// Each lane arrives once all its earlier copies are done.
static Action decodeArrivalOfCopies(Statement &s) {
  s.expect({"arrive", "noinc", "b64"});
  return [space = s.takeSpace(), signal = s.operand(0)](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      Location location = w.resolve(space, signal, l);
      if (location.block != &w.block)
        undefined("this mbarrier must be in the block's own shared memory");
      MBarrier &mbarrier = w.block.getMBarrier(location.address, w);
      AsyncGroups &copies = w.threads[l].copies;
      auto land = [&, count = copies.countAdded(), phase = mbarrier.phase] {
        if (mbarrier.phase != phase)
          undefined("the mbarrier's phase ended before these copies landed");
        copies.completeFirst(count);
        mbarrier.gathered.see(w.now);
        w.tick();
        mbarrier.arrive(1);
        mbarrier.completeIfReached();
      };
      w.block.cluster.transfers.push_back(
          {&w.block, uint32_t(location.address), w.line, land});
    });
  };
}

/// The chunks of the box that `[tensorMap, {coordinates}]` names.
static std::vector<TensorMap::Chunk>
getChunks(Warp &w, unsigned lane, const Operand &tensor, uint32_t shared) {
  Location location = w.resolve(Space::Generic, tensor, lane);
  if (location.space != Space::Param && location.space != Space::Global)
    undefined("a tensor map must be a grid constant or in global memory");
  CUtensorMap opaque;
  constexpr unsigned half = sizeof(opaque) / 2;
  for (unsigned offset : {0u, half})
    std::memcpy(reinterpret_cast<uint8_t *>(&opaque) + offset,
                w.access({location.space, location.address + offset}, half,
                         /*writes=*/false),
                half);
  TensorMap map;
  std::memcpy(&map, &opaque, sizeof(map));
  if (map.tag != TensorMap::validTag || map.rank != tensor.rows.size() - 1)
    undefined("the operand is not a tensor map of this rank");
  llvm::SmallVector<int32_t> coordinates;
  for (Row row : llvm::drop_begin(tensor.rows))
    coordinates.push_back(w[row][lane]);
  return map.getChunks(coordinates, shared);
}

static void startLoad(Warp &w, llvm::ArrayRef<TensorMap::Chunk> chunks,
                      Block &block, uint32_t mbarrierAddress) {
  MBarrier &mbarrier = block.getMBarrier(mbarrierAddress, w);
  uint32_t phase = mbarrier.phase;
  if (!w.clock.hasSeen({mbarrier.agent, phase}))
    undefined("the TMA load races with the end of its mbarrier's last phase");
  auto id = block.shared.record({inFlight, w.line, Access::Async});
  std::vector<Piece> pieces;
  for (auto [shared, inBounds, global] : chunks)
    pieces.push_back(
        {block.shared.write(shared, TensorMap::chunkBytes, id, w.clock),
         inBounds ? w.accessGlobal(global, inBounds, /*writes=*/false)
                  : nullptr,
         inBounds, TensorMap::chunkBytes});
  // The loaded data shows that the kernels before a dependent launch are over.
  bool hasWaited = w.clock.hasSeen({prerequisiteGrids, 1});
  auto land = [=, pieces = std::move(pieces), &block, &mbarrier] {
    if (mbarrier.phase != phase)
      undefined("the mbarrier's phase ended before this TMA load landed");
    for (const Piece &piece : pieces)
      piece.copy();
    block.shared.get(id).event = {mbarrier.agent, phase + 1};
    mbarrier.gathered.see({prerequisiteGrids, hasWaited});
    mbarrier.expectBytes(-int64_t(pieces.size() * TensorMap::chunkBytes));
    mbarrier.completeIfReached();
  };
  block.cluster.transfers.push_back(
      {&block, mbarrierAddress, w.line, std::move(land)});
}

static Action decodeTensorLoad(Statement &s, Space space) {
  s.expect({"global", "mbarrier::complete_tx::bytes"});
  bool multicasts = s.take("multicast::cluster");
  return [=, to = s.operand(0), tensor = s.operand(1), signal = s.operand(2),
          ranks = multicasts ? s.row(3) : Row(zeroRow)](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      Location target = w.resolve(space, to, l);
      Location mbarrier = w.resolve(space, signal, l);
      if (mbarrier.block != target.block)
        undefined("a TMA load must signal the block that it writes to");
      auto chunks = getChunks(w, l, tensor, target.address);
      uint16_t receivers = multicasts ? w[ranks][l] : 1 << target.block->rank;
      for (; receivers; receivers &= receivers - 1)
        startLoad(w, chunks,
                  w.block.cluster.getBlock(llvm::countr_zero(receivers)),
                  mbarrier.address);
    });
  };
}

static void startStore(Warp &w, Warp::Thread &thread,
                       llvm::ArrayRef<TensorMap::Chunk> chunks) {
  auto id = w.block.shared.record({inFlight, w.line, Access::Async});
  auto staged = std::make_shared<std::vector<uint8_t>>(chunks.size() *
                                                       TensorMap::chunkBytes);
  std::vector<Piece> reads, writes;
  for (auto [i, chunk] : llvm::enumerate(chunks)) {
    uint8_t *stage = staged->data() + i * TensorMap::chunkBytes;
    unsigned size = chunk.inBounds;
    const uint8_t *source =
        w.block.shared.read(chunk.shared, TensorMap::chunkBytes, id, w.clock);
    if (!size)
      continue;
    reads.push_back({stage, source, size, size});
    writes.push_back({w.accessGlobal(chunk.global, size, /*writes=*/true),
                      stage, size, size});
  }
  thread.bulkReads.add([reads = std::move(reads), id, &w] {
    for (const Piece &piece : reads)
      piece.copy();
    w.block.shared.get(id).event = w.now;
  });
  thread.bulkWrites.add([writes = std::move(writes), staged] {
    for (const Piece &piece : writes)
      piece.copy();
  });
}

static Action decodeTensorStore(Statement &s) {
  s.expect({"shared::cta", "bulk_group"});
  return [tensor = s.operand(0), from = s.operand(1)](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      for (Row row : llvm::drop_begin(tensor.rows))
        if (int32_t(w[row][l]) < 0)
          undefined("a TMA store starts at a negative coordinate");
      uint32_t source = w.resolve(Space::Shared, from, l).address;
      startStore(w, w.threads[l], getChunks(w, l, tensor, source));
    });
  };
}

template <typename Body>
static Action forEachThread(Body body) {
  return [=](Warp &w, Mask lanes) {
    w.forEach(lanes, [&](unsigned l) { body(w.threads[l]); });
  };
}

static Action decodeBulk(Statement &s) {
  s.requireTarget(90);
  if (s.take("prefetch")) {
    s.modifiers.clear();
    return [](Warp &, Mask) {};
  }
  if (s.take("commit_group"))
    return forEachThread([](Warp::Thread &thread) {
      thread.bulkReads.commit();
      thread.bulkWrites.commit();
    });
  if (s.take("wait_group"))
    return forEachThread([allowed = s.constant(0),
                          onlyReads = s.take("read")](Warp::Thread &thread) {
      uint32_t group = thread.bulkReads.getAwaited(allowed);
      thread.bulkReads.completeThrough(group);
      if (!onlyReads)
        thread.bulkWrites.completeThrough(group);
    });
  s.expect({"tensor"});
  s.take("tile");
  s.takeAny({"1d", "2d", "3d", "4d", "5d"});
  s.takeCacheHints();
  Space space = s.takeSpace();
  return space == Space::Global ? decodeTensorStore(s)
                                : decodeTensorLoad(s, space);
}

Action decodeCopy(Statement &s) {
  if (s.name != "cp")
    return nullptr;
  s.expect({"async"});
  if (s.take("bulk"))
    return decodeBulk(s);
  if (s.take("mbarrier"))
    return decodeArrivalOfCopies(s);
  if (s.take("commit_group"))
    return forEachThread([](Warp::Thread &thread) { thread.copies.commit(); });
  if (s.take("wait_all"))
    return forEachThread([](Warp::Thread &thread) {
      thread.copies.commit();
      thread.copies.completeThrough(UINT32_MAX);
    });
  if (s.take("wait_group"))
    return forEachThread([allowed = s.constant(0)](Warp::Thread &thread) {
      thread.copies.completeThrough(thread.copies.getAwaited(allowed));
    });
  return decodeAsyncCopy(s);
}

} // namespace mlir::glu::standin
