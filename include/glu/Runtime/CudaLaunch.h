//===- CudaLaunch.h - What code for a GPU calls on the host ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNTIME_CUDALAUNCH_H
#define GLU_RUNTIME_CUDALAUNCH_H

#include "glu-c/Abi.h"

enum { GLU_TENSOR_MAP_BYTES = 128, GLU_TENSOR_MAP_ALIGNMENT = 64 };

/// `--glu-lower-launches` emits these records, whose last fields start as zero
/// and belong to the runtime. Once loaded, code stays with the driver until the
/// process ends, since a launch or a graph may outlive its caller.
struct GluCudaModule {
  const char *ptx;
  /// 80 runs on every later chip too, and 90 on no other.
  int64_t computeCapability;
  void *library;
};

struct GluCudaKernel {
  GluCudaModule *module;
  const char *name;
  int64_t threads, sharedBytes, cluster;
  int64_t isPersistent, isDependent;
  void *handle;
  /// A bit for each device that has been checked and set up.
  uint64_t readyDevices;
};

// Each works in the thread's current CUDA context, never waits for the GPU, and
// sets the context's message if it fails. Hidden, so that each shared library
// keeps the copy that it was compiled with.
#pragma GCC visibility push(hidden)
extern "C" {

GluStatus gluCudaLaunch(GluContext *context, GluCudaKernel *kernel,
                        int64_t blocks, void **parameters);

/// Writes the tensor map for boxes of `boxRows` swizzled rows of 128 bytes.
/// Strides count elements. With a `matrixStride`, it has a third dimension.
GluStatus gluCudaDescribeMatrix(GluContext *context, void *tensorMap,
                                uint64_t address, int64_t elementBytes,
                                int64_t rows, int64_t columns,
                                int64_t rowStride, int64_t matrices,
                                int64_t matrixStride, int64_t boxRows);

GluStatus gluCudaFindConstant(GluContext *context, GluCudaModule *module,
                              const char *name, uint64_t *address);
}
#pragma GCC visibility pop

#endif // GLU_RUNTIME_CUDALAUNCH_H
