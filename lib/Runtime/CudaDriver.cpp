//===- CudaDriver.cpp - The CUDA driver, loaded at run time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <type_traits>

using namespace mlir::glu::cuda;

static Driver driver;

static const char *load() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return "there is no NVIDIA driver: libcuda.so.1 cannot be loaded";

  bool isComplete = true;
  auto find = [&](auto *&function, const char *name) {
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(
        dlsym(library, name));
    isComplete &= function != nullptr;
  };
  find(driver.init, "cuInit");
  find(driver.getErrorString, "cuGetErrorString");
  find(driver.deviceGet, "cuDeviceGet");
  find(driver.deviceGetAttribute, "cuDeviceGetAttribute");
  find(driver.primaryContextRetain, "cuDevicePrimaryCtxRetain");
  find(driver.primaryContextRelease, "cuDevicePrimaryCtxRelease_v2");
  find(driver.contextSetCurrent, "cuCtxSetCurrent");
  find(driver.contextPush, "cuCtxPushCurrent_v2");
  find(driver.contextPop, "cuCtxPopCurrent_v2");
  find(driver.contextGetDevice, "cuCtxGetDevice");
  find(driver.libraryLoadData, "cuLibraryLoadData");
  find(driver.libraryGetKernel, "cuLibraryGetKernel");
  find(driver.libraryGetGlobal, "cuLibraryGetGlobal");
  find(driver.kernelSetAttribute, "cuKernelSetAttribute");
  find(driver.launchKernel, "cuLaunchKernelEx");
  find(driver.tensorMapEncodeTiled, "cuTensorMapEncodeTiled");
  find(driver.memAlloc, "cuMemAlloc_v2");
  find(driver.memFree, "cuMemFree_v2");
  find(driver.copyToDevice, "cuMemcpyHtoD_v2");
  find(driver.copyToHost, "cuMemcpyDtoH_v2");
  find(driver.eventCreate, "cuEventCreate");
  find(driver.eventDestroy, "cuEventDestroy_v2");
  find(driver.eventRecord, "cuEventRecord");
  find(driver.eventSynchronize, "cuEventSynchronize");
  find(driver.eventElapsedTime, "cuEventElapsedTime");
  if (!isComplete)
    return "the NVIDIA driver is too old: it must support CUDA 12.0";

  Result result = driver.init(0);
  return result == Success ? nullptr : driver.describe(result);
}

const Driver &Driver::get() {
  // A guarded static would need the C++ library.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { driver.failure = load(); });
  return driver;
}

const char *Driver::describe(Result result) const {
  const char *text = nullptr;
  return getErrorString(result, &text) == Success ? text : "unknown CUDA error";
}
