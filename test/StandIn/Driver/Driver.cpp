//===- Driver.cpp - The device, its context and its memory ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <cstdio>
#include <cstring>
#include <mutex>

using namespace mlir::glu::standin;

static std::mutex mutex;
/// Never destroyed, since callers release their handles in exit handlers.
static Device *theDevice;
static thread_local std::vector<CUcontext> contextStack;

static CUcontext getPrimaryContext() {
  return reinterpret_cast<CUcontext>(theDevice);
}

static CUcontext getCurrentContext() {
  return contextStack.empty() ? nullptr : contextStack.back();
}

static uint64_t readSetting(const char *name, uint64_t value) {
  const char *text = std::getenv(name);
  if (text && llvm::StringRef(text).getAsInteger(10, value))
    fail(CUDA_ERROR_INVALID_VALUE, "{0} must be a number", name);
  return value;
}

Device::Device()
    : chip(readSetting("GLU_STAND_IN_CHIP", 90)),
      multiprocessors(readSetting("GLU_STAND_IN_SMS", 4)),
      seed(readSetting("GLU_STAND_IN_SEED", 0)),
      memory(readSetting("GLU_STAND_IN_MEMORY", uint64_t(4) << 30)) {
  checkArgument(llvm::is_contained({80u, 86u, 90u, 100u}, chip),
                "GLU_STAND_IN_CHIP must be 80, 86, 90 or 100");
  checkArgument(multiprocessors > 0, "GLU_STAND_IN_SMS must not be 0");
}

unsigned Device::getMaxSharedBytes() const {
  return (chip == 80 ? 163 : chip == 86 ? 99 : 227) * 1024;
}

static CUresult report(llvm::function_ref<void()> body) try {
  std::lock_guard lock(mutex);
  body();
  return CUDA_SUCCESS;
} catch (const Fault &fault) {
  if (!fault.cause.empty())
    std::fprintf(stderr, "CUDA stand-in: %s\n", fault.cause.c_str());
  return fault.code;
}

CUresult mlir::glu::standin::call(llvm::function_ref<void(Device &)> body) {
  return report([&] {
    if (!theDevice)
      fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit was not called");
    body(*theDevice);
  });
}

CUresult
mlir::glu::standin::callInContext(llvm::function_ref<void(Device &)> body) {
  return call([&](Device &device) {
    if (!getCurrentContext() || !device.contextUsers)
      throw Fault{CUDA_ERROR_INVALID_CONTEXT, ""};
    if (device.stickyError)
      throw Fault{device.stickyError, ""};
    body(device);
  });
}

CUresult cuInit(unsigned flags) {
  return report([&] {
    checkArgument(flags == 0, "the flags of cuInit must be 0");
    if (!theDevice)
      theDevice = new Device();
  });
}

namespace {
struct Description {
  CUresult code;
  const char *name, *text;
};
} // namespace

static CUresult describe(CUresult code, const char *Description::*field,
                         const char **result) {
#define DESCRIBE(CODE, TEXT)                                                   \
  {                                                                            \
    CODE, #CODE, TEXT                                                          \
  }
  static const Description descriptions[] = {
      DESCRIBE(CUDA_SUCCESS, "no error"),
      DESCRIBE(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
      DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
      DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "initialization error"),
      DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "invalid device ordinal"),
      DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "invalid device context"),
      DESCRIBE(CUDA_ERROR_NO_BINARY_FOR_GPU, "no kernel image for the device"),
      DESCRIBE(CUDA_ERROR_INVALID_PTX, "invalid PTX"),
      DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "invalid resource handle"),
      DESCRIBE(CUDA_ERROR_ILLEGAL_STATE, "illegal in the present state"),
      DESCRIBE(CUDA_ERROR_NOT_FOUND, "named symbol not found"),
      DESCRIBE(CUDA_ERROR_NOT_READY, "device not ready"),
      DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal memory access"),
      DESCRIBE(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch timed out"),
      DESCRIBE(CUDA_ERROR_ASSERT, "device-side assert triggered"),
      DESCRIBE(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
      DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "unspecified launch failure"),
      DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "operation not supported"),
      DESCRIBE(CUDA_ERROR_INVALID_CLUSTER_SIZE, "invalid cluster size"),
      DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "illegal during capture"),
      DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed"),
      DESCRIBE(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "would wait for a capture")};
#undef DESCRIBE
  *result = nullptr;
  for (const Description &description : descriptions)
    if (description.code == code)
      *result = description.*field;
  return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  return describe(code, &Description::name, name);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
  return describe(code, &Description::text, text);
}

static CUresult callOn(CUdevice ordinal,
                       llvm::function_ref<void(Device &)> body) {
  return ordinal == 0 ? call(body) : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return callOn(ordinal, [&](Device &) { *device = ordinal; });
}

static int getAttribute(const Device &device, CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return device.chip / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return device.chip % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return device.multiprocessors;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return device.getMaxSharedBytes();
  default:
    fail(CUDA_ERROR_NOT_SUPPORTED, "device attribute {0} is not modelled",
         int(attribute));
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice ordinal) {
  return callOn(ordinal, [&](Device &device) {
    *value = getAttribute(device, attribute);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal) {
  return callOn(ordinal, [&](Device &device) {
    ++device.contextUsers;
    *context = getPrimaryContext();
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal) {
  return callOn(ordinal, [&](Device &device) {
    if (!device.contextUsers)
      fail(CUDA_ERROR_INVALID_CONTEXT, "the context was not retained");
    --device.contextUsers;
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return call([&](Device &) {
    if (context != getPrimaryContext())
      fail(CUDA_ERROR_INVALID_CONTEXT, "this is not the primary context");
    contextStack.push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return call([&](Device &) {
    if (contextStack.empty())
      fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
    if (context)
      *context = contextStack.back();
    contextStack.pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (!contextStack.empty())
    contextStack.pop_back();
  return context ? cuCtxPushCurrent(context) : call([](Device &) {});
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return call([&](Device &) { *context = getCurrentContext(); });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return callInContext([&](Device &) { *device = 0; });
}

CUresult cuCtxSynchronize() {
  return callInContext([](Device &device) { device.finish(); });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return callInContext([&](Device &device) {
    device.forbidDuringCapture();
    *address = device.memory.allocate(size);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return callInContext([&](Device &device) {
    device.finish();
    if (address)
      device.memory.free(address);
  });
}

/// Calls `body` with a range of device memory, as the default stream leaves it.
static CUresult copy(CUdeviceptr address, size_t size,
                     llvm::function_ref<void(uint8_t *)> body) {
  return callInContext([&](Device &device) {
    device.finishDefaultStream();
    try {
      if (size)
        body(device.memory.locate(address, size));
    } catch (const Fault &fault) {
      throw Fault{CUDA_ERROR_INVALID_VALUE, fault.cause};
    }
  });
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return copy(to, size, [&](uint8_t *data) { std::memcpy(data, from, size); });
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return copy(from, size, [&](uint8_t *data) { std::memcpy(to, data, size); });
}
