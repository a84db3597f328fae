//===- Call.cpp - Threads and memory for a call ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Runtime/CudaDriver.h"
#include "glu-c/Compiler.h"
#include "glu/Runtime/Buffer.h"
#include "glu/Runtime/Threads.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVector.h"

#include <utility>

using namespace mlir::glu;

struct GluBuffer {
  Buffer memory;
};

GluBuffer *gluCreateBuffer(size_t bytes) {
  std::optional<Buffer> memory = Buffer::allocate(bytes);
  return memory ? new GluBuffer{std::move(*memory)} : nullptr;
}

void *gluGetBufferData(const GluBuffer *buffer) {
  return buffer->memory.data();
}

void gluDestroyBuffer(GluBuffer *buffer) { delete buffer; }

GluContext gluCreateContext(int64_t threads) {
  return createContext(threads ? threads : getAvailableThreads());
}

static GluStatus callWithScratch(const GluFunction &function,
                                 GluContext &context,
                                 const GluTensor *arguments,
                                 const GluTensor *results) {
  llvm::SmallVector<GluTensor, 4> sizes(function.resultCount);
  if (GluStatus status = function.query(&context, arguments, sizes.data(),
                                        &context.scratchBytes))
    return status;

  // Taken out while in use: a pool may run another call on a waiting thread.
  thread_local Buffer idle;
  std::optional<Buffer> scratch = std::exchange(idle, {});
  if (scratch->size() < static_cast<size_t>(context.scratchBytes))
    scratch = Buffer::allocate(context.scratchBytes);
  if (!scratch) {
    context.message = "there is not enough memory for the scratch";
    return GLU_OUT_OF_MEMORY;
  }
  context.scratch = scratch->data();
  GluStatus status = function.entry(&context, arguments, results);
  idle = std::move(*scratch);
  return status;
}

GluStatus gluCall(const GluFunction *function, GluContext *context,
                  const GluTensor *arguments, const GluTensor *results) {
  if (context->scratch || function->device != GLU_CPU)
    return function->entry(context, arguments, results);

  GluContext lent = *context;
  GluStatus status = callWithScratch(*function, lent, arguments, results);
  context->message = lent.message;
  return status;
}

GluStatus gluCallOnGpu(const GluFunction *function, int gpu,
                       GluContext *context, const GluTensor *arguments,
                       const GluTensor *results) {
  auto fail = [&](const char *message) {
    context->message = message;
    return GLU_DEVICE_ERROR;
  };
  const cuda::Driver &driver = cuda::Driver::get();
  if (driver.failure)
    return fail(driver.failure);

  int device = 0;
  void *primary = nullptr;
  if (cuda::Result result = driver.deviceGet(&device, gpu))
    return fail(driver.describe(result));
  if (cuda::Result result = driver.primaryContextRetain(&primary, device))
    return fail(driver.describe(result));
  llvm::scope_exit release([&] { driver.primaryContextRelease(device); });
  if (cuda::Result result = driver.contextPush(primary))
    return fail(driver.describe(result));
  llvm::scope_exit pop([&] { driver.contextPop(&primary); });
  return gluCall(function, context, arguments, results);
}
