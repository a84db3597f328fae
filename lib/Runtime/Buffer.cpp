//===- Buffer.cpp - Memory for tensors and scratch ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runtime/Buffer.h"

#include <cstdint>
#include <sys/mman.h>
#include <unistd.h>

using namespace mlir::glu;

constexpr size_t kHugePage = size_t(2) << 20;

static size_t roundUp(size_t value, size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::optional<Buffer> Buffer::allocate(size_t bytes, Placement placement) {
  // Linux may grant more than there is, and kill the process that touches it.
  size_t page = sysconf(_SC_PAGESIZE);
  if (bytes / page >= static_cast<size_t>(sysconf(_SC_PHYS_PAGES)))
    return std::nullopt;

  bool huge = placement == Placement::Fast && bytes >= kHugePage / 4;
  size_t alignment = huge ? kHugePage : page;
  size_t usable = roundUp(bytes, alignment);
  size_t length = usable + alignment;
  void *base = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS, /*fd=*/-1, /*offset=*/0);
  if (base == MAP_FAILED)
    return std::nullopt;

  Buffer buffer;
  buffer.mapping.reset(base, [length](void *base) { munmap(base, length); });
  buffer.bytes = bytes;
  auto address = reinterpret_cast<uintptr_t>(base);
  buffer.start =
      static_cast<char *>(base) + (roundUp(address, alignment) - address);
#ifdef MADV_HUGEPAGE
  if (huge)
    madvise(buffer.start, usable, MADV_HUGEPAGE);
#endif
  if (placement == Placement::Guarded) {
    if (mprotect(buffer.start + usable, page, PROT_NONE) != 0)
      return std::nullopt;
    buffer.start += usable - bytes;
  }
  return buffer;
}
