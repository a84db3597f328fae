//===- DeviceMemory.cpp - Global memory -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DeviceMemory.h"

#include "Fault.h"
#include "Type.h"

#include <algorithm>

namespace mlir::glu::standin {

constexpr uint64_t spacing = uint64_t(1) << 40;
/// An allocation has only the 256-byte alignment that the driver promises, and
/// soon crosses a 4 GiB boundary, which exposes 32-bit pointer arithmetic.
constexpr uint64_t firstAddress =
    (uint64_t(1) << 53) + (uint64_t(1) << 32) - 256;

constexpr uint64_t pageSize = 1 << 16;

static uint64_t getOffset(uint64_t address) {
  return (address - firstAddress) % spacing;
}

uint64_t DeviceMemory::allocate(uint64_t size) {
  checkArgument(size != 0, "an allocation must not be empty");
  // Running out is an answer that callers expect, so it prints nothing.
  if (size > capacity - used)
    throw Fault{CUDA_ERROR_OUT_OF_MEMORY, ""};
  used += size;
  allocations.emplace_back().bytes.assign(size, poison);
  allocations.back().writers.resize(size / pageSize + 1);
  return firstAddress + (allocations.size() - 1) * spacing;
}

void DeviceMemory::free(uint64_t address) {
  uint64_t index = (address - firstAddress) / spacing;
  checkArgument(index < allocations.size() && getOffset(address) == 0 &&
                    !allocations[index].bytes.empty(),
                "only a live allocation can be freed");
  used -= allocations[index].bytes.size();
  allocations[index] = {};
}

DeviceMemory::Allocation &DeviceMemory::find(uint64_t address, uint64_t size) {
  uint64_t index = (address - firstAddress) / spacing;
  if (index >= allocations.size() || allocations[index].bytes.empty())
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "address {0:x} is out of bounds of every allocation", address);
  Allocation &allocation = allocations[index];
  if (getOffset(address) + size > allocation.bytes.size())
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "{0} bytes at offset {1} are out of bounds of an allocation of {2}",
         size, getOffset(address), allocation.bytes.size());
  return allocation;
}

uint8_t *DeviceMemory::locate(uint64_t address, uint64_t size) {
  return find(address, size).bytes.data() + getOffset(address);
}

void DeviceMemory::setWriter(uint64_t address, uint64_t size, uint32_t launch) {
  Allocation &allocation = find(address, size);
  for (uint64_t byte = getOffset(address); size--; ++byte) {
    std::vector<uint32_t> &page = allocation.writers[byte / pageSize];
    if (page.empty())
      page.resize(pageSize);
    page[byte % pageSize] = launch;
  }
}

uint32_t DeviceMemory::getLatestWriter(uint64_t address, uint64_t size) {
  Allocation &allocation = find(address, size);
  uint32_t latest = 0;
  for (uint64_t byte = getOffset(address); size--; ++byte)
    if (const auto &page = allocation.writers[byte / pageSize]; !page.empty())
      latest = std::max(latest, page[byte % pageSize]);
  return latest;
}

} // namespace mlir::glu::standin
