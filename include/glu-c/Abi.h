//===- Abi.h - The calling convention of compiled code --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_C_ABI_H
#define GLU_C_ABI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { GLU_MAX_RANK = 8, GLU_SCRATCH_ALIGNMENT = 64 };

typedef enum GluStatus {
  GLU_SUCCESS = 0,
  /// A tensor or the context does not fit the function.
  GLU_BAD_ARGUMENT = 1,
  /// Sizes disagree, or an assertion in the program failed.
  GLU_CHECK_FAILED = 2,
  /// The scratch memory is too small, or a size overflows.
  GLU_OUT_OF_MEMORY = 3,
  /// The processor cannot run this code, or the GPU's driver refused a call.
  GLU_DEVICE_ERROR = 4,
} GluStatus;

/// A dense row-major tensor. A scalar has rank 0; an i1 takes one byte.
typedef struct GluTensor {
  void *data;
  int64_t rank;
  int64_t sizes[GLU_MAX_RANK];
} GluTensor;

typedef void (*GluTask)(void *closure, int64_t index);

/// What one call needs from its caller. Calls that run at the same time need a
/// context and scratch memory each.
typedef struct GluContext {
  /// Runs `task(closure, i)` for each i below `count`, in any order and on any
  /// threads, and returns when all have finished. Tasks never wait for each
  /// other. If null, tasks run on the calling thread.
  void (*parallelFor)(void *pool, int64_t count, GluTask task, void *closure);
  void *pool;
  /// How many tasks to divide work into; at least 1.
  int64_t threads;
  /// Aligned to GLU_SCRATCH_ALIGNMENT. Keeps nothing between calls.
  void *scratch;
  int64_t scratchBytes;
  /// Set by a call that fails, to text that lives as long as the code.
  const char *message;
  /// For GPU code: the `CUstream` to launch on. Tensors and scratch memory are
  /// then on the device; scalar arguments stay on the host.
  void *stream;
} GluContext;

/// `glu_NAME` runs the function NAME. Results must have the sizes that the
/// query gives, and must not overlap the arguments or each other.
typedef GluStatus GluEntry(GluContext *context, const GluTensor *arguments,
                           const GluTensor *results);

/// `glu_NAME_query` sets the ranks and sizes of `results` and the scratch that
/// a call needs, given the arguments' sizes and `context->threads`.
typedef GluStatus GluQuery(GluContext *context, const GluTensor *arguments,
                           GluTensor *results, int64_t *scratchBytes);

#ifdef __cplusplus
}
#endif

#endif // GLU_C_ABI_H
