//===- Scheduler.cpp - The order in which warps run -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include <list>
#include <numeric>

namespace mlir::glu::standin {

/// A polling loop may take a few rounds to notice what has already happened.
constexpr unsigned idleRoundsBeforeDeadlock = 64;

static std::string describe(const Warp &warp) {
  Dim3 block = warp.block.index, thread = warp.getThread(warp.currentLane);
  return llvm::formatv("block ({0}), thread ({1}), PTX line {2}",
                       llvm::iterator_range(block),
                       llvm::iterator_range(thread), warp.line);
}

/// A block's shared memory ends with it, so nothing may still be using it.
static void exitBlock(Block &block) {
  Clock known;
  for (Warp &warp : block.warps) {
    known.join(warp.clock);
    for (Warp::Thread &thread : warp.threads) {
      if (!thread.bulkReads.empty())
        undefined("the block exits while a TMA store reads its shared memory");
      thread.bulkWrites.completeThrough(UINT32_MAX);
    }
  }
  for (const Transfer &transfer : block.cluster.transfers)
    if (transfer.block == &block)
      undefined("the block exits before the TMA load on line {0} lands",
                transfer.line);
  for (auto [agent, visit] : block.visits)
    if (!known.hasSeen(visit.event))
      undefined("the block may have exited when another block uses its shared "
                "memory on line {0}",
                visit.line);
  if (!block.launchedDependents && known.hasSeen({prerequisiteGrids, 1}))
    block.cluster.grid.shieldsDependents = true;
}

static void exitLanes(Warp &warp, Mask lanes) {
  ++warp.grid.progress;
  if ((warp.alive &= ~lanes))
    return;
  Block &block = warp.block;
  --block.liveWarps;
  for (Barrier &barrier : block.barriers)
    barrier.completeIfReached(block.liveWarps);
  llvm::erase(block.cluster.barrier.arrived, &warp);
  block.cluster.barrier.completeIfReached(--block.cluster.liveWarps);
  if (!block.liveWarps)
    exitBlock(block);
}

static Mask getGuardedLanes(Warp &warp, const Instruction &instruction,
                            Mask lanes) {
  if (instruction.guard == onesRow)
    return lanes;
  Mask set = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    set |= Mask(warp[instruction.guard][lane] & 1) << lane;
  return lanes & (instruction.guardIsNegated ? ~set : set);
}

/// Executes one instruction of `path`, which may add another path to the warp.
static void step(Warp &warp, Warp::Path &path) {
  const Kernel &kernel = warp.grid.kernel;
  const Instruction &instruction = kernel.instructions[path.next];
  Mask lanes = getGuardedLanes(warp, instruction, path.lanes);
  if (!lanes) {
    ++path.next;
    return;
  }
  warp.line = instruction.line;
  warp.currentLane = llvm::countr_zero(lanes);

  if (instruction.flow != Instruction::Next) {
    path = {path.next + 1, path.lanes & ~lanes};
    if (instruction.flow == Instruction::Exit)
      exitLanes(warp, lanes);
    else
      warp.paths.push_back({kernel.labels[instruction.label], lanes});
    return;
  }

  Mask members = warp[instruction.members][warp.currentLane] & warp.alive;
  if (members & ~path.lanes) {
    path.isStalled = true;
    return;
  }
  if (members & ~lanes)
    undefined("only some of the lanes that must execute this together do");
  if (!instruction.accumulators.empty() && !instruction.isWgmma)
    checkAccumulators(warp, instruction);
  warp.currentAccess = 0;
  warp.stall = Warp::Stall::None;
  instruction.action(warp, lanes);
  path.isStalled = warp.stall != Warp::Stall::None;
  path.next += warp.stall != Warp::Stall::Retry;
}

/// Sorts paths by their place in the kernel, and joins those that have met.
static void reconverge(Warp &warp) {
  auto &paths = warp.paths;
  if (paths.size() == 1 && paths[0].lanes)
    return;
  llvm::erase_if(paths, [](Warp::Path path) { return !path.lanes; });
  llvm::sort(paths, [](Warp::Path a, Warp::Path b) { return a.next < b.next; });
  for (size_t i = paths.size(); i-- > 1;)
    if (paths[i].next == paths[i - 1].next) {
      paths[i - 1] = {paths[i].next, paths[i].lanes | paths[i - 1].lanes};
      paths.erase(&paths[i]);
    }
}

/// Runs a warp as far as it can go, the lanes that are furthest behind first.
static void runWarp(Warp &warp) try {
  for (Warp::Path &path : warp.paths)
    path.isStalled = false;
  while (true) {
    auto *path = llvm::find_if(warp.paths,
                               [](Warp::Path path) { return !path.isStalled; });
    if (path == warp.paths.end())
      return;
    step(warp, *path);
    reconverge(warp);
  }
} catch (const Fault &fault) {
  fail(fault.code, "{0}: {1}", describe(warp), fault.cause);
}

/// Completes one of the TMA loads that some warp is waiting for.
static bool landTransfer(Cluster &cluster) {
  std::vector<Transfer> &transfers = cluster.transfers;
  std::shuffle(transfers.begin(), transfers.end(), cluster.grid.random);
  auto awaited = llvm::find_if(transfers, [](const Transfer &transfer) {
    return transfer.block->mbarriers.at(transfer.mbarrier).isAwaited;
  });
  if (awaited == transfers.end())
    return false;
  try {
    awaited->land();
  } catch (const Fault &fault) {
    fail(fault.code, "block ({0}), PTX line {1}: {2}",
         llvm::iterator_range(awaited->block->index), awaited->line,
         fault.cause);
  }
  transfers.erase(awaited);
  ++cluster.grid.progress;
  return true;
}

/// Runs a cluster until it has ended or nothing in it can go on.
static void runCluster(Cluster &cluster) {
  Grid &grid = cluster.grid;
  std::vector<Warp *> warps;
  for (Block &block : cluster.blocks)
    llvm::append_range(warps, llvm::make_pointer_range(block.warps));
  uint64_t before;
  do {
    before = grid.progress;
    std::shuffle(warps.begin(), warps.end(), grid.random);
    for (Warp *warp : warps)
      runWarp(*warp);
  } while (grid.progress != before || landTransfer(cluster));
}

[[noreturn]] static void reportDeadlock(const Cluster &cluster) {
  std::string waiters;
  for (const Block &block : cluster.blocks)
    for (const Warp &warp : block.warps)
      if (warp.alive)
        waiters += "\n  waiting: " + describe(warp);
  fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock{0}", waiters);
}

uint32_t runGrid(const Launch &launch, LaunchOrder order, DeviceMemory &memory,
                 uint64_t seed) try {
  Grid grid{launch, *launch.kernel, memory, order,
            std::mt19937_64(seed << 32 | order.number)};
  std::vector<uint64_t> unstarted(volume(launch.getClusters()));
  std::iota(unstarted.begin(), unstarted.end(), 0);
  std::shuffle(unstarted.begin(), unstarted.end(), grid.random);

  std::list<Cluster> resident;
  for (unsigned idleRounds = 0; !unstarted.empty() || !resident.empty();) {
    uint64_t before = grid.progress;
    if (!unstarted.empty() && resident.size() < launch.residentClusters) {
      resident.emplace_back(grid, unstarted.back());
      unstarted.pop_back();
      ++grid.progress;
    }
    for (Cluster &cluster : resident)
      runCluster(cluster);
    resident.remove_if([](Cluster &cluster) { return !cluster.liveWarps; });
    idleRounds = grid.progress == before ? idleRounds + 1 : 0;
    if (idleRounds == idleRoundsBeforeDeadlock)
      reportDeadlock(resident.front());
  }
  return grid.shieldsDependents ? order.number : order.oldestRunning;
} catch (const Fault &fault) {
  fail(fault.code, "kernel {0}, {1}", launch.kernel->name, fault.cause);
}

} // namespace mlir::glu::standin
