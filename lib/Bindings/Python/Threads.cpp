//===- Threads.cpp - Whose threads run a kernel ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include "glu-c/Compiler.h"

#include <Python.h>
#include <dlfcn.h>

using namespace mlir::glu;

namespace {
/// Two functions of PyTorch's stable C interface, since version 2.10.
struct TorchPool {
  using Body = void (*)(int64_t begin, int64_t end, void *closure);

  int32_t (*parallelFor)(int64_t begin, int64_t end, int64_t grain, Body body,
                         void *closure);
  int32_t (*getThreads)(uint32_t *threads);
};

struct Loop {
  GluTask task;
  void *closure;
};
} // namespace

template <typename Function>
static void resolve(void *library, const char *name, Function *&function) {
  function = reinterpret_cast<Function *>(dlsym(library, name));
}

static TorchPool *findTorchPool() {
  static void *library;
  static TorchPool pool;
  static PyObject *torch = PyUnicode_InternFromString("torch");
  // Asking Python first is much faster than asking the dynamic linker.
  if (!library && PyDict_GetItem(PyImport_GetModuleDict(), torch)) {
    library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library) {
      resolve(library, "torch_parallel_for", pool.parallelFor);
      resolve(library, "torch_get_num_threads", pool.getThreads);
    }
  }
  return pool.parallelFor && pool.getThreads ? &pool : nullptr;
}

static void runOnTorch(void *pool, int64_t count, GluTask task, void *closure) {
  Loop loop{task, closure};
  auto runRange = [](int64_t begin, int64_t end, void *opaque) {
    const Loop &loop = *static_cast<Loop *>(opaque);
    for (int64_t index = begin; index < end; ++index)
      loop.task(loop.closure, index);
  };
  // It fails only if the body throws.
  static_cast<TorchPool *>(pool)->parallelFor(0, count, /*grain=*/1, runRange,
                                              &loop);
}

GluContext python::createHostContext(int64_t threads) {
  GluContext context{};
  context.threads = threads;
  if (threads == 1)
    return context;
  TorchPool *pool = findTorchPool();
  if (!pool)
    return gluCreateContext(threads);

  uint32_t available = 1;
  pool->getThreads(&available);
  context.parallelFor = runOnTorch;
  context.pool = pool;
  context.threads = threads ? threads : available;
  return context;
}
