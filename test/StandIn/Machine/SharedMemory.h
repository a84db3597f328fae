//===- SharedMemory.h - Shared memory that detects races ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_MACHINE_SHAREDMEMORY_H
#define GLU_TEST_STANDIN_MACHINE_SHAREDMEMORY_H

#include "Clock.h"

namespace mlir::glu::standin {

/// One execution of an instruction that reads or writes shared memory.
struct Access {
  enum Kind : uint8_t {
    Generic,
    /// In the async proxy: TMA and wgmma.
    Async,
    /// The initialisation of an mbarrier that is still valid.
    MBarrier,
    /// What mbarrier.inval leaves.
    Invalidated
  };
  Event event;
  unsigned line;
  Kind kind;
};

/// Remembers for each byte its last write and the reads since. An access faults
/// unless all that conflict with it happen before it, so a race shows under
/// every schedule.
class SharedMemory {
public:
  using AccessId = uint32_t;

  /// The first kilobyte of a block's window belongs to the system.
  static constexpr uint32_t base = 1024;

  explicit SharedMemory(unsigned size);

  AccessId record(Access access);
  Access &get(AccessId id) { return accesses[id]; }

  /// Checks bounds only.
  uint8_t *locate(uint32_t address, unsigned size);
  uint8_t *read(uint32_t address, unsigned size, AccessId id, const Clock &now);
  uint8_t *write(uint32_t address, unsigned size, AccessId id,
                 const Clock &now);

private:
  /// A node of a list of reads. Bytes with the same history share their list.
  struct Read {
    AccessId access;
    uint32_t previous;
  };
  struct History {
    AccessId write = 0;
    uint32_t reads = 0;
  };

  void checkOrder(AccessId earlier, bool earlierWrites, AccessId later,
                  const Clock &now, uint32_t address) const;

  std::vector<uint8_t> bytes;
  std::vector<History> histories;
  // The first element of each stands for "none".
  std::vector<Access> accesses;
  std::vector<Read> reads;
};

/// Where the swizzle that spans `span` bytes puts an address; 16 is no swizzle.
inline uint32_t swizzle(uint32_t address, unsigned span) {
  return address ^ ((address >> 3) & (span - 16));
}

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_MACHINE_SHAREDMEMORY_H
