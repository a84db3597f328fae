//===- CudaLaunch.cpp - What code for a GPU calls on the host -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runtime/CudaLaunch.h"

#include "CudaDriver.h"

#include <algorithm>
#include <climits>
#include <pthread.h>

using namespace mlir::glu::cuda;

constexpr int kAmpere = 80, kHopper = 90;

namespace {
/// One call from compiled code, which keeps its first failure.
class Call {
public:
  explicit Call(GluContext *context) : context(context) {
    if (driver.failure)
      fail(GLU_DEVICE_ERROR, driver.failure);
  }

  bool fail(GluStatus why, const char *message) {
    status = why;
    context->message = message;
    return false;
  }

  bool check(Result result) {
    if (result == InvalidContext)
      return fail(GLU_DEVICE_ERROR,
                  "no CUDA context is current on this thread");
    return result == Success ||
           fail(result == OutOfMemory ? GLU_OUT_OF_MEMORY : GLU_DEVICE_ERROR,
                driver.describe(result));
  }

  /// Each returns whether it succeeded.
  bool findDevice() {
    return !status && check(driver.contextGetDevice(&device));
  }
  bool read(DeviceAttribute attribute, int &value) {
    return check(driver.deviceGetAttribute(&value, attribute, device));
  }
  bool fitsChip(int64_t compiledFor);
  bool load(GluCudaModule &module);
  bool setUp(GluCudaKernel &kernel);
  bool launch(const GluCudaKernel &kernel, int64_t blocks, void **parameters);

  const Driver &driver = Driver::get();
  GluStatus status = GLU_SUCCESS;

private:
  GluContext *context;
  int device = 0;
};

/// Guards the fields that the runtime fills in.
struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() { pthread_mutex_unlock(&mutex); }
  static inline pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
};
} // namespace

bool Call::fitsChip(int64_t compiledFor) {
  int major = 0, minor = 0;
  if (!read(ComputeCapabilityMajor, major) ||
      !read(ComputeCapabilityMinor, minor))
    return false;
  int capability = 10 * major + minor;
  if (capability < kAmpere)
    return fail(GLU_DEVICE_ERROR,
                "this GPU is too old: the code needs compute capability 8.0");
  if (compiledFor == kHopper && capability != kHopper)
    return fail(GLU_DEVICE_ERROR,
                "code for sm_90a runs only on compute capability 9.0; "
                "compile for sm_80 to run on this GPU");
  return true;
}

bool Call::load(GluCudaModule &module) {
  return fitsChip(module.computeCapability) &&
         (module.library ||
          check(driver.libraryLoadData(&module.library, module.ptx, nullptr,
                                       nullptr, 0, nullptr, nullptr, 0)));
}

bool Call::setUp(GluCudaKernel &kernel) {
  // A device without a bit is set up on every call.
  uint64_t bit = device < 64 ? uint64_t(1) << device : 0;
  Lock lock;
  if (kernel.readyDevices & bit)
    return true;

  // Kernels can overlap only if they divide the L1 alike.
  constexpr int kAllShared = 100;
  bool isReady =
      load(*kernel.module) &&
      (kernel.handle ||
       check(driver.libraryGetKernel(&kernel.handle, kernel.module->library,
                                     kernel.name))) &&
      check(driver.kernelSetAttribute(MaxDynamicSharedBytes, kernel.sharedBytes,
                                      kernel.handle, device)) &&
      (kernel.sharedBytes == 0 ||
       check(driver.kernelSetAttribute(SharedCarveout, kAllShared,
                                       kernel.handle, device)));
  if (isReady)
    kernel.readyDevices |= bit;
  return isReady;
}

bool Call::launch(const GluCudaKernel &kernel, int64_t blocks,
                  void **parameters) {
  if (kernel.isPersistent) {
    int multiprocessors = 0;
    if (!read(MultiprocessorCount, multiprocessors))
      return false;
    int64_t clusters = std::max<int64_t>(multiprocessors / kernel.cluster, 1);
    blocks = std::min(blocks, clusters * kernel.cluster);
  }
  if (blocks > INT_MAX)
    return fail(GLU_BAD_ARGUMENT, "a result has more than 2^31 tiles");

  LaunchAttribute overlap{LaunchAttribute::ProgrammaticStreamSerialization,
                          {1}};
  LaunchConfig config{{unsigned(blocks), 1, 1},
                      {unsigned(kernel.threads), 1, 1},
                      unsigned(kernel.sharedBytes),
                      context->stream,
                      &overlap,
                      /*attributeCount=*/kernel.isDependent ? 1U : 0U};
  return check(
      driver.launchKernel(&config, kernel.handle, parameters, nullptr));
}

GluStatus gluCudaLaunch(GluContext *context, GluCudaKernel *kernel,
                        int64_t blocks, void **parameters) {
  Call call(context);
  if (blocks > 0 && call.findDevice() && call.setUp(*kernel))
    call.launch(*kernel, blocks, parameters);
  return call.status;
}

GluStatus gluCudaDescribeMatrix(GluContext *context, void *tensorMap,
                                uint64_t address, int64_t elementBytes,
                                int64_t rows, int64_t columns,
                                int64_t rowStride, int64_t matrices,
                                int64_t matrixStride, int64_t boxRows) {
  uint64_t sizes[] = {uint64_t(columns), uint64_t(rows), uint64_t(matrices)};
  uint64_t strides[] = {uint64_t(rowStride * elementBytes),
                        uint64_t(matrixStride * elementBytes)};
  uint32_t box[] = {uint32_t(128 / elementBytes), uint32_t(boxRows), 1};
  uint32_t steps[] = {1, 1, 1};
  Call call(context);
  if (call.findDevice() && call.fitsChip(kHopper))
    call.check(call.driver.tensorMapEncodeTiled(
        tensorMap, elementBytes == 2 ? Uint16 : Uint32,
        /*rank=*/matrixStride ? 3 : 2, reinterpret_cast<void *>(address), sizes,
        strides, box, steps, NoInterleave, Swizzle128, Promote256, FillZeros));
  return call.status;
}

GluStatus gluCudaFindConstant(GluContext *context, GluCudaModule *module,
                              const char *name, uint64_t *address) {
  Call call(context);
  Lock lock;
  if (call.findDevice() && call.load(*module))
    call.check(
        call.driver.libraryGetGlobal(address, nullptr, module->library, name));
  return call.status;
}
