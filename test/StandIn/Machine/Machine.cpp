//===- Machine.cpp - The state of a running grid --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

namespace mlir::glu::standin {

static Dim3 delinearize(uint64_t number, Dim3 size) {
  return {uint32_t(number % size[0]), uint32_t(number / size[0] % size[1]),
          uint32_t(number / size[0] / size[1])};
}

void AsyncGroups::completeThrough(uint32_t group) {
  completeFirst(completed +
                llvm::count_if(pending, [&](const Operation &operation) {
                  return operation.group <= group;
                }));
}

void AsyncGroups::completeFirst(uint64_t count) {
  auto end = pending.begin();
  for (; completed < count; ++completed)
    (end++)->effect();
  pending.erase(pending.begin(), end);
}

Warp::Warp(Block &block, unsigned index)
    : block(block), grid(block.cluster.grid), index(index),
      registers(grid.kernel.rowCount * warpSize, ~uint64_t(0)),
      now{block.cluster.addAgent(), 0},
      lastMBarrierInit{block.cluster.addAgent(), 0},
      accumulators(grid.kernel.rowCount) {
  alive = llvm::maskTrailingOnes<Mask>(std::min<uint64_t>(
      warpSize, volume(grid.launch.threads) - index * warpSize));
  paths.push_back({0, alive});
  tick();
  if (!grid.launch.isDependent)
    clock.see({prerequisiteGrids, 1});
  for (Thread &thread : threads)
    thread.local.assign(grid.kernel.localBytes, poison);
  for (auto [row, special, offset] : grid.kernel.presets)
    for (unsigned lane = 0; lane < warpSize; ++lane)
      (*this)[row][lane] = offset + (special ? special(*this, lane) : 0);
}

Dim3 Warp::getThread(unsigned lane) const {
  return delinearize(index * warpSize + lane, grid.launch.threads);
}

uint64_t Warp::getUniform(Row row, Mask lanes, unsigned bits) {
  uint64_t used = llvm::maskTrailingOnes<uint64_t>(bits);
  uint64_t value = (*this)[row][llvm::countr_zero(lanes)] & used;
  forEach(lanes, [&](unsigned lane) {
    if (((*this)[row][lane] & used) != value)
      undefined("an operand differs between the lanes of a warp");
  });
  return value;
}

Location Warp::resolve(Space space, uint64_t address) {
  if (space == Space::Generic) {
    space = Space::Global;
    for (Space window : {Space::SharedCluster, Space::Local, Space::Param})
      if (address >> 32 == getWindow(window) >> 32)
        space = window;
  }
  if (space == Space::Global)
    return {space, address};
  address = uint32_t(address);
  if (space == Space::Local || space == Space::Param)
    return {space, address};
  unsigned rank = address >> Block::rankShift;
  if (space == Space::Shared && rank != block.rank)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "address {0:x} is out of bounds of this block's shared memory",
         address);
  return {Space::Shared, address % (1 << Block::rankShift),
          &block.cluster.getBlock(rank)};
}

uint8_t *Warp::accessGlobal(uint64_t address, unsigned size, bool writes) {
  uint8_t *data = grid.memory.locate(address, size);
  if (!clock.hasSeen({prerequisiteGrids, 1})) {
    if (writes)
      undefined("a dependent launch writes before griddepcontrol.wait");
    if (grid.memory.getLatestWriter(address, size) >= grid.order.oldestRunning)
      undefined("a dependent launch reads an earlier kernel's result before "
                "griddepcontrol.wait");
  }
  if (writes)
    grid.memory.setWriter(address, size, grid.order.number);
  return data;
}

uint8_t *Warp::access(Location location, unsigned size, bool writes) {
  auto [space, address, owner] = location;
  checkAlignment(address, size);
  if (space == Space::Global)
    return accessGlobal(address, size, writes);
  if (space == Space::Shared) {
    visit(*owner);
    SharedMemory::AccessId remote = 0;
    SharedMemory::AccessId &id = owner == &block ? currentAccess : remote;
    if (!id)
      id = owner->shared.record({now, line, Access::Generic});
    return writes ? owner->shared.write(address, size, id, clock)
                  : owner->shared.read(address, size, id, clock);
  }
  bool isLocal = space == Space::Local;
  if (!isLocal && writes)
    undefined("kernel parameters are read-only");
  const std::vector<uint8_t> &bytes =
      isLocal ? threads[currentLane].local : grid.launch.parameters;
  if (address + size > bytes.size())
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "offset {0} is out of bounds of {1}",
         address, isLocal ? "local memory" : "the parameters");
  return const_cast<uint8_t *>(&bytes[address]);
}

void Warp::visit(Block &owner) {
  if (&owner != &block)
    owner.visits[now.agent] = {now, line, Access::Generic};
}

void Warp::poll(uint64_t address) {
  if (std::exchange(lastPoll, {line, address}) == std::pair(line, address))
    stall = Stall::Yield;
}

void Warp::release(Clock &target) {
  target.join(clock);
  tick();
}

Block::Block(Cluster &cluster, unsigned rank, Dim3 index)
    : cluster(cluster), rank(rank), index(index),
      shared(cluster.grid.kernel.staticSharedBytes +
             cluster.grid.launch.dynamicSharedBytes),
      liveWarps(
          llvm::divideCeil(volume(cluster.grid.launch.threads), warpSize)) {
  for (unsigned warp = 0; warp < liveWarps; ++warp)
    warps.emplace_back(*this, warp);
  for (unsigned group = 0; group < liveWarps / warpsPerGroup; ++group)
    warpgroups.push_back({cluster.addAgent()});
}

Cluster::Cluster(Grid &grid, uint64_t number) : grid(grid) {
  Dim3 size = grid.launch.clusterSize;
  Dim3 origin = delinearize(number, grid.launch.getClusters());
  for (unsigned rank = 0; rank < volume(size); ++rank) {
    Dim3 index = delinearize(rank, size);
    for (unsigned axis = 0; axis < 3; ++axis)
      index[axis] += origin[axis] * size[axis];
    liveWarps += blocks.emplace_back(*this, rank, index).liveWarps;
  }
}

Block &Cluster::getBlock(unsigned rank) {
  if (rank >= blocks.size())
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "rank {0} is out of bounds of the cluster",
         rank);
  if (!blocks[rank].liveWarps)
    undefined("the block of rank {0} has exited", rank);
  return blocks[rank];
}

} // namespace mlir::glu::standin
