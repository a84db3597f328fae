//===- SharedMemory.cpp - Shared memory that detects races ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SharedMemory.h"

#include "Fault.h"
#include "Type.h"

namespace mlir::glu::standin {

SharedMemory::SharedMemory(unsigned size)
    : bytes(size, poison), histories(size), accesses(1), reads(1) {}

SharedMemory::AccessId SharedMemory::record(Access access) {
  accesses.push_back(access);
  return accesses.size() - 1;
}

uint8_t *SharedMemory::locate(uint32_t address, unsigned size) {
  if (address < base || address - base + size > bytes.size())
    fail(CUDA_ERROR_ILLEGAL_ADDRESS,
         "{0} bytes at offset {1} are out of bounds of {2} of shared memory",
         size, int64_t(address) - base, bytes.size());
  return &bytes[address - base];
}

void SharedMemory::checkOrder(AccessId earlier, bool earlierWrites,
                              AccessId later, const Clock &now,
                              uint32_t address) const {
  if (earlier == 0 || earlier == later)
    return;
  const Access &other = accesses[earlier];
  const char *problem = nullptr;
  if (other.kind == Access::MBarrier)
    problem = "holds an mbarrier since";
  else if (other.event.epoch == inFlight.epoch)
    problem = "is still in use by";
  else if (!now.hasSeen(other.event))
    problem = "races with";
  else if (earlierWrites && other.kind == Access::Generic &&
           accesses[later].kind == Access::Async && !now.hasFenced(other.event))
    problem = "needs a proxy fence after";
  if (problem)
    undefined("shared memory at offset {0} {1} the {2} on line {3}",
              address - base, problem, earlierWrites ? "write" : "read",
              other.line);
}

uint8_t *SharedMemory::read(uint32_t address, unsigned size, AccessId id,
                            const Clock &now) {
  uint8_t *data = locate(address, size);
  AccessId checked = 0;
  for (uint32_t at = address; at < address + size; ++at) {
    History &history = histories[at - base];
    if (history.write != checked)
      checkOrder(checked = history.write, /*earlierWrites=*/true, id, now, at);
    if (reads[history.reads].access == id)
      continue;
    if (reads.back().access != id || reads.back().previous != history.reads)
      reads.push_back({id, history.reads});
    history.reads = reads.size() - 1;
  }
  return data;
}

uint8_t *SharedMemory::write(uint32_t address, unsigned size, AccessId id,
                             const Clock &now) {
  uint8_t *data = locate(address, size);
  History checked;
  for (uint32_t at = address; at < address + size; ++at) {
    History &history = histories[at - base];
    if (history.write != checked.write || history.reads != checked.reads) {
      checked = history;
      checkOrder(history.write, /*earlierWrites=*/true, id, now, at);
      for (uint32_t node = history.reads; node; node = reads[node].previous)
        checkOrder(reads[node].access, /*earlierWrites=*/false, id, now, at);
    }
    history = {id, 0};
  }
  return data;
}

} // namespace mlir::glu::standin
