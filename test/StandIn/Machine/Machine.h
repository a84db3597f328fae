//===- Machine.h - The state of a running grid ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_MACHINE_MACHINE_H
#define GLU_TEST_STANDIN_MACHINE_MACHINE_H

#include "DeviceMemory.h"
#include "Launch.h"
#include "Parser/Statement.h"
#include "SharedMemory.h"

#include <deque>
#include <map>
#include <random>

namespace mlir::glu::standin {

struct Block;
struct Cluster;

constexpr unsigned warpsPerGroup = 4;

struct Grid {
  const Launch &launch;
  const Kernel &kernel;
  DeviceMemory &memory;
  LaunchOrder order;
  std::mt19937_64 random;
  /// Counts the steps that could let another warp go on.
  uint64_t progress = 0;
  /// Some block lets dependents start only after it has waited itself.
  bool shieldsDependents = false;
};

/// Asynchronous operations that take effect only when they are waited for.
class AsyncGroups {
public:
  void add(std::function<void()> effect) {
    pending.push_back({committed + 1, std::move(effect)});
  }
  void commit() { ++committed; }
  uint32_t getCommitted() const { return committed; }
  bool empty() const { return pending.empty(); }

  /// The last group, counted from 1, that `wait_group allowed` waits for.
  uint32_t getAwaited(uint32_t allowed) const {
    return committed - std::min(committed, allowed);
  }
  void completeThrough(uint32_t group);

  /// Operations count from the thread's start, whatever their groups.
  uint64_t countAdded() const { return completed + pending.size(); }
  void completeFirst(uint64_t count);

private:
  struct Operation {
    uint32_t group;
    std::function<void()> effect;
  };
  std::vector<Operation> pending;
  uint32_t committed = 0;
  uint64_t completed = 0;
};

/// An address with its state space resolved.
struct Location {
  Space space;
  /// Within the space; for shared memory, within `block`.
  uint64_t address;
  Block *block = nullptr;
};

struct Warp {
  /// Lanes that are at the same instruction.
  struct Path {
    unsigned next;
    Mask lanes;
    bool isStalled = false;
  };
  enum class Stall {
    None,
    /// The instruction is done, but others should run now.
    Yield,
    /// The instruction must be executed again.
    Retry
  };
  struct Thread {
    AsyncGroups copies, bulkReads, bulkWrites;
    std::vector<uint8_t> local;
  };
  struct Accumulator {
    /// The last wgmma-group that used it, and that instruction's width.
    uint32_t group = 0, width = 0;
    /// How many wgmma.fence had run when anything else last used it.
    uint32_t fencesAtUse = 0;
  };

  Warp(Block &block, unsigned index);

  uint64_t *operator[](Row row) { return &registers[row * warpSize]; }
  Dim3 getThread(unsigned lane) const;

  /// Calls `body` for each lane, and blames that lane for a fault.
  template <typename Body>
  void forEach(Mask lanes, Body body) {
    for (; lanes; lanes &= lanes - 1)
      body(currentLane = llvm::countr_zero(lanes));
  }
  /// The value of a row, which must be the same in all of `lanes`.
  uint64_t getUniform(Row row, Mask lanes, unsigned bits = 32);

  Location resolve(Space space, uint64_t address);
  Location resolve(Space space, const Operand &address, unsigned lane) {
    return resolve(space, (*this)[address.rows[0]][lane] + address.offset);
  }
  /// Checks an ordinary access by the current lane, and returns its bytes.
  uint8_t *access(Location location, unsigned size, bool writes);
  uint8_t *accessGlobal(uint64_t address, unsigned size, bool writes);
  /// Notes that `owner` must not exit before it knows of this instruction.
  void visit(Block &owner);
  /// Yields if this instruction has just read the same address.
  void poll(uint64_t address);

  /// Publishes to `target` all that this warp has done and seen.
  void release(Clock &target);
  /// Starts an epoch that nobody else has seen.
  void tick() { clock.see({now.agent, ++now.epoch}); }

  Block &block;
  Grid &grid;
  unsigned index;
  std::vector<uint64_t> registers;
  std::array<Thread, warpSize> threads;
  Mask alive;
  llvm::SmallVector<Path, 2> paths;

  // The instruction that is running.
  unsigned line = 0, currentLane = 0;
  Stall stall = Stall::None;
  /// Its record in this block's shared memory, once it has one.
  SharedMemory::AccessId currentAccess = 0;
  std::pair<unsigned, uint64_t> lastPoll;

  Event now;
  /// Counts mbarrier.init, which has a fence that releases nothing else.
  Event lastMBarrierInit;
  Clock clock;
  /// The clock at the last fence, which is all that a relaxed arrive publishes.
  Clock fenced;
  /// The barrier phase that this warp has arrived at and not yet left.
  std::optional<uint64_t> blockPhase, clusterPhase;

  AsyncGroups wgmmas;
  uint32_t wgmmaCount = 0, wgmmaFences = 0, awaitedWgmmaGroup = 0;
  std::vector<Accumulator> accumulators;
  /// Zero until the first setmaxnreg.
  unsigned registerLimit = 0;
};

/// A barrier of bar.sync or barrier.cluster, which counts warps.
struct Barrier {
  void arrive(Warp &warp, bool isRelaxed);
  void completeIfReached(unsigned liveWarps);

  /// Zero stands for every warp that has not exited.
  unsigned expected = 0;
  std::vector<Warp *> arrived;
  uint64_t phase = 0;
  Clock gathered, completed;
};

struct MBarrier {
  void expectBytes(int64_t bytes);
  void arrive(uint32_t count);
  void completeIfReached();

  Agent agent;
  SharedMemory::AccessId initialization;
  uint32_t expected, pending;
  int64_t pendingBytes = 0;
  uint32_t phase = 0;
  /// Whether a wait has seen the last phase end, and has failed on this one.
  bool wasObserved = true, isAwaited = false;
  Clock gathered = {}, completed = {};
};

struct Warpgroup {
  Agent agent;
  /// The line and descriptors of each wgmma, on which the warps must agree.
  std::vector<std::array<uint64_t, 3>> issued = {};
};

struct Block {
  Block(Cluster &cluster, unsigned rank, Dim3 index);

  /// As on the chip, a shared address holds its block's rank.
  static constexpr unsigned rankShift = 24;
  uint64_t getSharedBase() const {
    return (rank << rankShift) + SharedMemory::base;
  }
  /// The mbarrier at `address`, whose initialisation `user` must know of.
  MBarrier &getMBarrier(uint32_t address, const Warp &user);

  Cluster &cluster;
  unsigned rank;
  Dim3 index;
  SharedMemory shared;
  std::deque<Warp> warps;
  unsigned liveWarps;
  std::vector<Warpgroup> warpgroups;
  std::array<Barrier, 16> barriers;
  std::map<uint32_t, MBarrier> mbarriers;
  /// The last access of each warp of another block.
  std::map<Agent, Access> visits;
  /// Registers a thread that warps have given up with setmaxnreg.
  unsigned freeRegisters = 0;
  bool launchedDependents = false;
};

/// A TMA load on its way to one block, or copies that an mbarrier tracks.
struct Transfer {
  Block *block;
  uint32_t mbarrier;
  unsigned line;
  std::function<void()> land;
};

struct Cluster {
  Cluster(Grid &grid, uint64_t number);

  Agent addAgent() { return ++lastAgent; }
  /// The block of that rank, which must not have exited.
  Block &getBlock(unsigned rank);

  Grid &grid;
  Agent lastAgent = prerequisiteGrids;
  std::deque<Block> blocks;
  unsigned liveWarps = 0;
  Barrier barrier;
  std::vector<Transfer> transfers;
};

/// Where the generic addresses of a state space begin.
inline uint64_t getWindow(Space space) {
  if (space == Space::Global)
    return 0;
  return uint64_t(space == Space::SharedCluster ? Space::Shared : space) << 44;
}

/// Faults if `instruction` uses an accumulator while a wgmma owns it.
void checkAccumulators(Warp &warp, const Instruction &instruction);

/// An action that sets operand 0 to `function` of the next three, lane by lane.
template <typename Function>
Action mapLanes(const Statement &s, Function function) {
  return [function, d = s.row(0), a = s.row(1), b = s.rowOr(2, zeroRow),
          c = s.rowOr(3, zeroRow)](Warp &w, Mask lanes) {
    uint64_t *result = w[d], *x = w[a], *y = w[b], *z = w[c];
    w.forEach(lanes,
              [&](unsigned l) { result[l] = function(x[l], y[l], z[l]); });
  };
}

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_MACHINE_MACHINE_H
