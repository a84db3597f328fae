//===- Clock.h - What is known to have happened ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_MACHINE_CLOCK_H
#define GLU_TEST_STANDIN_MACHINE_CLOCK_H

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mlir::glu::standin {

/// Something in a cluster that acts in numbered epochs: a warp between its
/// releases, a warpgroup's wgmma-groups, or the phases of an mbarrier.
using Agent = uint32_t;

/// The grids before a dependent launch. Their one epoch is their completion.
constexpr Agent prerequisiteGrids = 0;

struct Event {
  Agent agent;
  uint32_t epoch;
};

/// The time of an asynchronous operation that nobody has waited for.
constexpr Event inFlight = {prerequisiteGrids, UINT32_MAX};

/// A vector clock of the events that happen before a point of execution, and
/// of those among them that a proxy fence has followed.
class Clock {
public:
  bool hasSeen(Event event) const {
    return get(event.agent).seen >= event.epoch;
  }
  bool hasFenced(Event event) const {
    return get(event.agent).fenced >= event.epoch;
  }

  void see(Event event) {
    grow(event.agent + 1);
    epochs[event.agent].seen = std::max(epochs[event.agent].seen, event.epoch);
  }

  void fenceProxy() {
    for (Epochs &known : epochs)
      known.fenced = known.seen;
  }

  void join(const Clock &other) {
    grow(other.epochs.size());
    for (size_t i = 0; i < other.epochs.size(); ++i)
      epochs[i] = {std::max(epochs[i].seen, other.epochs[i].seen),
                   std::max(epochs[i].fenced, other.epochs[i].fenced)};
  }

private:
  struct Epochs {
    uint32_t seen = 0, fenced = 0;
  };

  Epochs get(Agent agent) const {
    return agent < epochs.size() ? epochs[agent] : Epochs();
  }
  void grow(size_t size) { epochs.resize(std::max(size, epochs.size())); }

  std::vector<Epochs> epochs;
};

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_MACHINE_CLOCK_H
