//===- Barrier.cpp - Barriers, fences and dependent launch ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

namespace mlir::glu::standin {

void Barrier::arrive(Warp &warp, bool isRelaxed) {
  if (llvm::is_contained(arrived, &warp))
    undefined("the warp arrives twice in one phase of a barrier");
  arrived.push_back(&warp);
  if (isRelaxed)
    gathered.join(warp.fenced);
  else
    warp.release(gathered);
  ++warp.grid.progress;
}

void Barrier::completeIfReached(unsigned liveWarps) {
  if (arrived.empty() || arrived.size() < (expected ? expected : liveWarps))
    return;
  arrived.clear();
  completed = std::exchange(gathered, {});
  ++phase;
}

/// Leaves `barrier` if the phase that the warp arrived at is over.
static void await(Warp &w, const Barrier &barrier,
                  std::optional<uint64_t> &arrival) {
  if (barrier.phase == *arrival) {
    w.stall = Warp::Stall::Retry;
    return;
  }
  if (barrier.phase > *arrival + 1)
    undefined("other warps reuse the barrier before this one has left it");
  w.clock.join(barrier.completed);
  arrival.reset();
}

static Action decodeBlockBarrier(Statement &s) {
  s.take("cta");
  s.take("aligned");
  s.converge();
  bool waits = !s.take("arrive");
  if (waits)
    s.expect({"sync"});
  return [waits, idRow = s.row(0), countRow = s.rowOr(1, zeroRow)](Warp &w,
                                                                   Mask lanes) {
    uint64_t id = w.getUniform(idRow, lanes);
    uint64_t count = w.getUniform(countRow, lanes);
    if (id >= w.block.barriers.size() || count % warpSize)
      undefined("there is no barrier {0} for {1} threads", id, count);
    Barrier &barrier = w.block.barriers[id];
    if (!w.blockPhase) {
      if (!barrier.arrived.empty() && barrier.expected != count / warpSize)
        undefined("warps disagree on the thread count of barrier {0}", id);
      barrier.expected = count / warpSize;
      if (waits)
        w.blockPhase = barrier.phase;
      barrier.arrive(w, /*isRelaxed=*/false);
      barrier.completeIfReached(w.block.liveWarps);
    }
    if (waits)
      await(w, barrier, w.blockPhase);
  };
}

static Action decodeClusterBarrier(Statement &s) {
  s.requireTarget(90);
  s.take("aligned");
  s.converge();
  if (s.take("wait")) {
    s.take("acquire");
    return [](Warp &w, Mask) {
      if (!w.clusterPhase)
        undefined("barrier.cluster.wait comes without an arrive");
      await(w, w.block.cluster.barrier, w.clusterPhase);
    };
  }
  s.expect({"arrive"});
  bool isRelaxed = s.takeAny({"relaxed", "release"}) == "relaxed";
  return [=](Warp &w, Mask) {
    Cluster &cluster = w.block.cluster;
    if (w.clusterPhase)
      undefined("barrier.cluster.arrive comes twice without a wait");
    w.clusterPhase = cluster.barrier.phase;
    cluster.barrier.arrive(w, isRelaxed);
    cluster.barrier.completeIfReached(cluster.liveWarps);
  };
}

static Action decodeFence(Statement &s) {
  if (s.take("proxy")) {
    s.requireTarget(90);
    s.expect({"async"});
    bool coversShared = s.takeSpace() != Space::Global;
    return [=](Warp &w, Mask) {
      if (coversShared)
        w.clock.fenceProxy();
      w.tick();
    };
  }
  s.takeScope();
  if (s.take("mbarrier_init")) {
    s.expect({"release"});
    return [](Warp &w, Mask) { w.fenced.see(w.lastMBarrierInit); };
  }
  bool releases =
      s.takeAny({"sc", "acq_rel", "acquire", "release"}) != "acquire";
  return [=](Warp &w, Mask) {
    if (releases)
      w.release(w.fenced);
  };
}

static Action decodeGridDependency(Statement &s) {
  s.requireTarget(90);
  if (s.take("wait"))
    return [](Warp &w, Mask) { w.clock.see({prerequisiteGrids, 1}); };
  s.expect({"launch_dependents"});
  // The first thread to get here speaks for its block.
  return [](Warp &w, Mask) {
    if (!std::exchange(w.block.launchedDependents, true) &&
        w.clock.hasSeen({prerequisiteGrids, 1}))
      w.grid.shieldsDependents = true;
  };
}

Action decodeBarrier(Statement &s) {
  if (s.name == "fence" || s.name == "membar")
    return decodeFence(s);
  if (s.name == "griddepcontrol")
    return decodeGridDependency(s);
  if (s.name != "bar" && s.name != "barrier")
    return nullptr;
  if (s.take("cluster"))
    return decodeClusterBarrier(s);
  if (!s.take("warp"))
    return decodeBlockBarrier(s);
  s.expect({"sync"});
  s.instruction.members = s.row(0);
  return [](Warp &, Mask) {};
}

} // namespace mlir::glu::standin
