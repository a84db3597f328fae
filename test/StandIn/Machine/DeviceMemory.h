//===- DeviceMemory.h - Global memory -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_MACHINE_DEVICEMEMORY_H
#define GLU_TEST_STANDIN_MACHINE_DEVICEMEMORY_H

#include <cstdint>
#include <memory>
#include <vector>

namespace mlir::glu::standin {

/// Allocations lie far apart, at addresses that the host cannot dereference
/// and that are never used again.
class DeviceMemory {
public:
  explicit DeviceMemory(uint64_t capacity) : capacity(capacity) {}

  uint64_t allocate(uint64_t size);
  void free(uint64_t address);

  /// The bytes behind a range, which must lie inside one allocation.
  uint8_t *locate(uint64_t address, uint64_t size);

  /// Launches are numbered from 1; 0 stands for the host.
  void setWriter(uint64_t address, uint64_t size, uint32_t launch);
  uint32_t getLatestWriter(uint64_t address, uint64_t size);

private:
  /// Pages are filled when first used, so that a vast, sparse tensor is cheap.
  struct Page {
    bool isFilled = false;
    /// For each byte, once a kernel has written any.
    std::vector<uint32_t> writers;
  };
  struct Allocation {
    uint64_t size = 0;
    std::unique_ptr<uint8_t[]> bytes;
    std::vector<Page> pages;
  };

  Allocation &find(uint64_t address, uint64_t size);

  std::vector<Allocation> allocations;
  uint64_t capacity, used = 0;
};

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_MACHINE_DEVICEMEMORY_H
