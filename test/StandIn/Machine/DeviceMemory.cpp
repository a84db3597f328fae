//===- DeviceMemory.cpp - Global memory -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DeviceMemory.h"

#include "Fault.h"
#include "Type.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace mlir::glu::standin {

constexpr uint64_t pageBytes = 4096;
constexpr uint64_t spacing = uint64_t(1) << 40;
/// An allocation has only the 256-byte alignment that the driver promises, and
/// soon crosses a 4 GiB boundary, which exposes 32-bit pointer arithmetic.
constexpr uint64_t firstAddress =
    (uint64_t(1) << 53) + (uint64_t(1) << 32) - 256;

static uint64_t getOffset(uint64_t address) {
  return (address - firstAddress) % spacing;
}

uint64_t DeviceMemory::allocate(uint64_t size) {
  checkArgument(size != 0, "an allocation must not be empty");
  // Running out is an answer that callers expect, so it prints nothing.
  if (size > capacity - used)
    throw Fault{CUDA_ERROR_OUT_OF_MEMORY, ""};
  used += size;
  allocations.push_back({size, std::unique_ptr<uint8_t[]>(new uint8_t[size]),
                         std::vector<Page>(llvm::divideCeil(size, pageBytes))});
  return firstAddress + (allocations.size() - 1) * spacing;
}

void DeviceMemory::free(uint64_t address) {
  uint64_t index = (address - firstAddress) / spacing;
  checkArgument(index < allocations.size() && getOffset(address) == 0 &&
                    allocations[index].bytes,
                "only a live allocation can be freed");
  used -= allocations[index].size;
  allocations[index] = {};
}

DeviceMemory::Allocation &DeviceMemory::find(uint64_t address, uint64_t size) {
  uint64_t index = (address - firstAddress) / spacing;
  if (index >= allocations.size() || !allocations[index].bytes)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "address {0:x} is out of bounds of every allocation", address);
  Allocation &allocation = allocations[index];
  if (getOffset(address) + size > allocation.size)
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "{0} bytes at offset {1} are out of bounds of an allocation of {2}",
         size, getOffset(address), allocation.size);
  return allocation;
}

/// Calls `body(page, first, count)` for the part of a range in each page.
template <typename Body>
static void forEachPage(uint64_t address, uint64_t size, Body body) {
  for (uint64_t at = getOffset(address), end = at + size; at < end;) {
    uint64_t count = std::min(end - at, pageBytes - at % pageBytes);
    body(at / pageBytes, at % pageBytes, count);
    at += count;
  }
}

uint8_t *DeviceMemory::locate(uint64_t address, uint64_t size) {
  Allocation &allocation = find(address, size);
  forEachPage(address, size, [&](uint64_t page, uint64_t, uint64_t) {
    uint64_t start = page * pageBytes;
    if (!std::exchange(allocation.pages[page].isFilled, true))
      std::fill_n(&allocation.bytes[start],
                  std::min(pageBytes, allocation.size - start), poison);
  });
  return &allocation.bytes[getOffset(address)];
}

void DeviceMemory::setWriter(uint64_t address, uint64_t size, uint32_t launch) {
  Allocation &allocation = find(address, size);
  forEachPage(address, size,
              [&](uint64_t page, uint64_t first, uint64_t count) {
                std::vector<uint32_t> &writers = allocation.pages[page].writers;
                writers.resize(pageBytes);
                std::fill_n(&writers[first], count, launch);
              });
}

uint32_t DeviceMemory::getLatestWriter(uint64_t address, uint64_t size) {
  Allocation &allocation = find(address, size);
  uint32_t latest = 0;
  forEachPage(
      address, size, [&](uint64_t page, uint64_t first, uint64_t count) {
        const std::vector<uint32_t> &writers = allocation.pages[page].writers;
        if (!writers.empty())
          latest = std::max(latest, *std::max_element(&writers[first],
                                                      &writers[first] + count));
      });
  return latest;
}

} // namespace mlir::glu::standin
