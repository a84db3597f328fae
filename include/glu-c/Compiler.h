//===- Compiler.h - Compile and run in this process -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_C_COMPILER_H
#define GLU_C_COMPILER_H

#include "glu-c/Abi.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// Any of these functions may run on several threads at once.

/// Such as "0.1.0".
const char *gluGetVersion(void);

/// Frees text that this library returned. Accepts null.
void gluFreeText(char *text);

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

/// What a CPU may round the inputs of quantized weights to.
typedef enum GluActivations {
  GLU_ACTIVATIONS_FLOAT,
  /// With a scale for each 32 features.
  GLU_ACTIVATIONS_INT8,
} GluActivations;

/// A field that is zero takes its default.
typedef struct GluCompileOptions {
  /// The function to compile: by default `main`, or the only public one.
  const char *entry;
  /// By default `native`. Or an LLVM CPU name whose instructions this machine
  /// has, or a GPU such as `sm_80`.
  const char *target;
  /// Add a prepare function that packs the weights, if the target has one.
  bool prepareWeights;
  /// Where to keep compiled code for later processes; by default nowhere.
  const char *cacheDirectory;
  /// The most that the directory holds; by default 1 GiB.
  uint64_t cacheBytes;
  GluActivations activations;
} GluCompileOptions;

/// One function of a module, as machine code in this process.
typedef struct GluKernel GluKernel;

/// Compiles the `size` bytes at `ir`, which are MLIR text or bytecode. Returns
/// null on failure. `options` may be null. Unless `diagnostics` is null, it is
/// set to the errors and warnings, or to null if there were none.
GluKernel *gluCompile(const char *ir, size_t size,
                      const GluCompileOptions *options, char **diagnostics);

/// Accepts null. No call of the kernel may be running.
void gluDestroyKernel(GluKernel *kernel);

/// Whether the code came from the cache.
bool gluWasCached(const GluKernel *kernel);

typedef enum GluElementKind {
  GLU_BOOL,
  /// With or without a sign, as the program's ops decide. Also `index`.
  GLU_INTEGER,
  GLU_FLOAT,
  GLU_BFLOAT,
} GluElementKind;

enum { GLU_DYNAMIC_SIZE = -1 };

/// An argument or a result.
typedef struct GluParameter {
  GluElementKind kind;
  int64_t elementBytes;
  int64_t rank;
  int64_t sizes[GLU_MAX_RANK];
  /// A number, as opposed to a tensor of rank 0.
  bool isScalar;
  /// An argument whose `data` may be null, such as a weight that is prepared.
  bool isUnread;
} GluParameter;

/// Where the tensors and the scratch memory of a call lie.
typedef enum GluDevice { GLU_CPU, GLU_CUDA } GluDevice;

typedef struct GluFunction {
  GluQuery *query;
  GluEntry *entry;
  GluDevice device;
  int64_t argumentCount, resultCount;
  const GluParameter *arguments, *results;
} GluFunction;

/// The compiled function. It lives as long as the kernel.
const GluFunction *gluGetFunction(const GluKernel *kernel);

/// The function that packs the weights, or null. It takes the arguments of the
/// source function; the compiled one takes those and then these results.
const GluFunction *gluGetPrepareFunction(const GluKernel *kernel);

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

/// A context without scratch memory that runs on OpenMP's threads: `threads` of
/// them, or one for each processor if that is 0.
GluContext gluCreateContext(int64_t threads);

/// Runs `function->entry`. If the function is for the CPU and the context has
/// no scratch memory, lends it some that the calling thread keeps for later.
GluStatus gluCall(const GluFunction *function, GluContext *context,
                  const GluTensor *arguments, const GluTensor *results);

/// `gluCall` for a GPU function, in the primary CUDA context of the GPU with
/// that number, which CUDA's runtime uses too. Leaves the thread's own context
/// as it was.
GluStatus gluCallOnGpu(const GluFunction *function, int gpu,
                       GluContext *context, const GluTensor *arguments,
                       const GluTensor *results);

/// Zeroed pages, huge ones if there are many, from which weights stream
/// fastest.
typedef struct GluBuffer GluBuffer;

/// Returns null if there is not that much memory.
GluBuffer *gluCreateBuffer(size_t bytes);
void *gluGetBufferData(const GluBuffer *buffer);
/// Accepts null.
void gluDestroyBuffer(GluBuffer *buffer);

//===----------------------------------------------------------------------===//
// Running passes
//===----------------------------------------------------------------------===//

typedef struct GluRemark {
  /// `passed`, `missed`, `failure` or `analysis`.
  const char *kind;
  /// The pass that made it, such as `glu-fuse`.
  const char *category;
  /// What it is about, such as `glu.ffn`, and the function that holds that.
  const char *name, *function;
  const char *message;
  /// As MLIR prints it: `loc(...)`.
  const char *location;
} GluRemark;

/// Runs on the thread that called `gluOptimize`. The remark lives until it
/// returns.
typedef void (*GluRemarkHandler)(void *closure, const GluRemark *remark);

/// Runs a textual pipeline such as "inline,glu-fuse", and returns the module as
/// text, or null on failure. `onRemark` may be null. `ir`, `size` and
/// `diagnostics` are as for `gluCompile`.
char *gluOptimize(const char *ir, size_t size, const char *pipeline,
                  GluRemarkHandler onRemark, void *closure, char **diagnostics);

#ifdef __cplusplus
}
#endif

#endif // GLU_C_COMPILER_H
