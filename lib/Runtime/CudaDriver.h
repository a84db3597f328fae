//===- CudaDriver.h - The CUDA driver, loaded at run time -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_RUNTIME_CUDADRIVER_H
#define GLU_LIB_RUNTIME_CUDADRIVER_H

#include <cstddef>
#include <cstdint>

/// The part of `cuda.h` that is needed here, so that nothing depends on the
/// toolkit. Handles are plain pointers.
#pragma GCC visibility push(hidden)
namespace mlir::glu::cuda {

enum Result : int { Success = 0, OutOfMemory = 2, InvalidContext = 201 };

enum DeviceAttribute : int {
  MultiprocessorCount = 16,
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
};

enum KernelAttribute : int { MaxDynamicSharedBytes = 8, SharedCarveout = 9 };

enum TensorMapOption : int {
  Uint16 = 1,
  Uint32 = 2,
  NoInterleave = 0,
  Swizzle128 = 3,
  Promote256 = 3,
  FillZeros = 0,
};

struct LaunchAttribute {
  enum : int { ProgrammaticStreamSerialization = 6 } id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3];
  unsigned sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct Driver {
  /// Loads and initializes the driver on the first call.
  static const Driver &get();

  /// Why there is no driver, or null. Only in that case may the rest be used.
  const char *failure;

  const char *describe(Result result) const;

  Result (*init)(unsigned flags);
  Result (*getErrorString)(Result result, const char **text);

  Result (*deviceGet)(int *device, int ordinal);
  Result (*deviceGetAttribute)(int *value, DeviceAttribute attribute,
                               int device);
  Result (*primaryContextRetain)(void **context, int device);
  Result (*primaryContextRelease)(int device);
  Result (*contextSetCurrent)(void *context);
  Result (*contextPush)(void *context);
  Result (*contextPop)(void **context);
  Result (*contextGetDevice)(int *device);

  Result (*libraryLoadData)(void **library, const void *code, int *jitOptions,
                            void **jitValues, unsigned jitCount, int *options,
                            void **values, unsigned count);
  Result (*libraryGetKernel)(void **kernel, void *library, const char *name);
  Result (*libraryGetGlobal)(uint64_t *address, size_t *bytes, void *library,
                             const char *name);
  Result (*kernelSetAttribute)(KernelAttribute attribute, int value,
                               void *kernel, int device);
  Result (*launchKernel)(const LaunchConfig *config, void *kernel,
                         void **parameters, void **extra);
  Result (*tensorMapEncodeTiled)(
      void *map, TensorMapOption type, uint32_t rank, void *address,
      const uint64_t *sizes, const uint64_t *byteStrides, const uint32_t *box,
      const uint32_t *steps, TensorMapOption interleave,
      TensorMapOption swizzle, TensorMapOption promotion, TensorMapOption fill);

  Result (*memAlloc)(uint64_t *address, size_t bytes);
  Result (*memFree)(uint64_t address);
  Result (*copyToDevice)(uint64_t to, const void *from, size_t bytes);
  Result (*copyToHost)(void *to, uint64_t from, size_t bytes);

  Result (*eventCreate)(void **event, unsigned flags);
  Result (*eventDestroy)(void *event);
  Result (*eventRecord)(void *event, void *stream);
  Result (*eventSynchronize)(void *event);
  Result (*eventElapsedTime)(float *milliseconds, void *start, void *end);
};

} // namespace mlir::glu::cuda
#pragma GCC visibility pop

#endif // GLU_LIB_RUNTIME_CUDADRIVER_H
