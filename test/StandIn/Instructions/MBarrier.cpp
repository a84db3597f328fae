//===- MBarrier.cpp - Barriers in shared memory ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

namespace mlir::glu::standin {

constexpr int64_t maxCount = (1 << 20) - 1;
constexpr unsigned mbarrierBytes = 8;

void MBarrier::expectBytes(int64_t bytes) {
  pendingBytes += bytes;
  if (std::abs(pendingBytes) > maxCount)
    undefined("the mbarrier's tx-count of {0} is out of range", pendingBytes);
}

void MBarrier::arrive(uint32_t count) {
  if (!wasObserved)
    undefined("an mbarrier gets an arrival before any wait has seen its last "
              "phase end");
  if (count == 0 || count > pending)
    undefined("an mbarrier that expects {0} more arrivals gets {1}", pending,
              count);
  pending -= count;
}

void MBarrier::completeIfReached() {
  if (pending || pendingBytes)
    return;
  pending = expected;
  wasObserved = isAwaited = false;
  completed = gathered;
  completed.see({agent, ++phase});
}

MBarrier &Block::getMBarrier(uint32_t address, const Warp &user) {
  auto found = mbarriers.find(address);
  if (found == mbarriers.end())
    undefined("shared memory at offset {0} of rank {1} holds no mbarrier",
              address - SharedMemory::base, rank);
  const Access &initialization = shared.get(found->second.initialization);
  if (!user.clock.hasSeen(initialization.event))
    undefined("the use of an mbarrier races with its mbarrier.init on line {0}",
              initialization.line);
  return found->second;
}

/// An action that calls `body` with each lane and the mbarrier that it names.
template <typename Body>
static Action forEachMBarrier(Statement &s, unsigned operand, bool mayBeRemote,
                              Body body) {
  return [=, space = s.takeSpace(), address = s.operand(operand)](Warp &w,
                                                                  Mask lanes) {
    w.forEach(lanes, [&](unsigned l) {
      Location location = w.resolve(space, address, l);
      if (!location.block)
        undefined("an mbarrier must be in shared memory");
      if (location.block != &w.block &&
          !(mayBeRemote && space == Space::SharedCluster))
        undefined("this mbarrier must be in the block's own shared memory");
      checkAlignment(location.address, mbarrierBytes);
      w.visit(*location.block);
      body(w, l, *location.block, location.address);
    });
  };
}

static Action decodeInit(Statement &s) {
  auto body = [countRow = s.row(1)](Warp &w, unsigned l, Block &block,
                                    uint32_t address) {
    uint32_t count = w[countRow][l];
    if (count == 0 || count > maxCount)
      undefined("an mbarrier cannot expect {0} arrivals", count);
    ++w.lastMBarrierInit.epoch;
    w.clock.see(w.lastMBarrierInit);
    auto id =
        block.shared.record({w.lastMBarrierInit, w.line, Access::MBarrier});
    block.shared.write(address, mbarrierBytes, id, w.clock);
    block.mbarriers[address] = {block.cluster.addAgent(), id, count, count};
  };
  return forEachMBarrier(s, 0, /*mayBeRemote=*/false, body);
}

static void invalidate(Warp &w, unsigned, Block &block, uint32_t address) {
  for (const Transfer &transfer : block.cluster.transfers)
    if (transfer.block == &block && transfer.mbarrier == address)
      undefined("the TMA load on line {0} still needs this mbarrier",
                transfer.line);
  block.shared.get(block.getMBarrier(address, w).initialization) = {
      w.now, w.line, Access::Invalidated};
  block.mbarriers.erase(address);
}

static Action decodeArrive(Statement &s, bool arrives) {
  bool expects = s.take("expect_tx");
  bool isRelaxed = s.takeAny({"relaxed", "release"}) == "relaxed";
  unsigned operand = arrives ? 1 : 0;
  bool hasAmount = s.operands.size() > operand + 1;
  if (hasAmount)
    s.requireTarget(90);
  auto body = [=, amountRow = s.rowOr(operand + 1, zeroRow),
               state = arrives ? s.row(0) : Row(sinkRow)](
                  Warp &w, unsigned l, Block &block, uint32_t address) {
    MBarrier &mbarrier = block.getMBarrier(address, w);
    uint32_t amount = w[amountRow][l];
    w[state][l] = mbarrier.phase;
    if (expects)
      mbarrier.expectBytes(amount);
    if (arrives) {
      mbarrier.arrive(hasAmount && !expects ? amount : 1);
      if (isRelaxed)
        mbarrier.gathered.join(w.fenced);
      else
        w.release(mbarrier.gathered);
    }
    mbarrier.completeIfReached();
    ++w.grid.progress;
  };
  return forEachMBarrier(s, operand, /*mayBeRemote=*/true, body);
}

static Action decodeWait(Statement &s) {
  s.take("acquire");
  s.take("parity");
  // An arrive's state is its phase, so both forms give a parity.
  auto body = [done = s.row(0), parity = s.row(2)](
                  Warp &w, unsigned l, Block &block, uint32_t address) {
    MBarrier &mbarrier = block.getMBarrier(address, w);
    bool isOver = (mbarrier.phase ^ w[parity][l]) & 1;
    w[done][l] = isOver;
    if (isOver) {
      mbarrier.wasObserved = true;
      w.clock.join(mbarrier.completed);
      ++w.grid.progress;
    } else {
      mbarrier.isAwaited = true;
      w.stall = Warp::Stall::Yield;
    }
  };
  return forEachMBarrier(s, 1, /*mayBeRemote=*/false, body);
}

Action decodeMBarrier(Statement &s) {
  if (s.name != "mbarrier")
    return nullptr;
  s.expect({"b64"});
  s.takeScope();
  if (s.take("init"))
    return decodeInit(s);
  if (s.take("inval"))
    return forEachMBarrier(s, 0, /*mayBeRemote=*/false, invalidate);
  if (!s.takeAny({"try_wait", "test_wait"}).empty())
    return decodeWait(s);
  return decodeArrive(s, s.take("arrive"));
}

} // namespace mlir::glu::standin
