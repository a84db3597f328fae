//===- CudaDevice.cpp - A GPU for tools that bring none -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runtime/CudaDevice.h"

#include "CudaDriver.h"

using namespace mlir::glu;
using cuda::Driver;

static const char *explain(cuda::Result result) {
  return result == cuda::Success ? nullptr : Driver::get().describe(result);
}

static uint64_t getAddress(const void *memory) {
  return reinterpret_cast<uint64_t>(memory);
}

const char *CudaDevice::open(std::shared_ptr<CudaDevice> &opened) {
  const Driver &driver = Driver::get();
  if (driver.failure)
    return driver.failure;
  int device = 0;
  void *context = nullptr;
  if (cuda::Result result = driver.deviceGet(&device, 0))
    return explain(result);
  if (cuda::Result result = driver.primaryContextRetain(&context, device))
    return explain(result);
  opened.reset(new CudaDevice(device));
  if (cuda::Result result = driver.contextSetCurrent(context))
    return explain(result);
  if (cuda::Result result = driver.eventCreate(&opened->start, 0))
    return explain(result);
  return explain(driver.eventCreate(&opened->end, 0));
}

CudaDevice::~CudaDevice() {
  for (void *event : {start, end})
    if (event)
      Driver::get().eventDestroy(event);
  Driver::get().primaryContextRelease(device);
}

const char *CudaDevice::allocate(size_t bytes, Memory &memory) {
  uint64_t address = 0;
  // The driver refuses to allocate nothing.
  if (cuda::Result result = Driver::get().memAlloc(&address, bytes ? bytes : 1))
    return explain(result);
  memory.reset(reinterpret_cast<void *>(address),
               [owner = shared_from_this()](void *memory) {
                 Driver::get().memFree(getAddress(memory));
               });
  return nullptr;
}

const char *CudaDevice::upload(const void *from, void *to, size_t bytes) {
  return bytes
             ? explain(Driver::get().copyToDevice(getAddress(to), from, bytes))
             : nullptr;
}

const char *CudaDevice::download(const void *from, void *to, size_t bytes) {
  return bytes ? explain(Driver::get().copyToHost(to, getAddress(from), bytes))
               : nullptr;
}

const char *CudaDevice::run(const std::function<const char *()> &launch,
                            float &milliseconds) {
  const Driver &driver = Driver::get();
  if (cuda::Result result = driver.eventRecord(start, /*stream=*/nullptr))
    return explain(result);
  if (const char *failure = launch())
    return failure;
  if (cuda::Result result = driver.eventRecord(end, /*stream=*/nullptr))
    return explain(result);
  if (cuda::Result result = driver.eventSynchronize(end))
    return explain(result);
  return explain(driver.eventElapsedTime(&milliseconds, start, end));
}
