//===- Threads.cpp - The default thread pool ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runtime/Threads.h"

#include <omp.h>

using namespace mlir;

static void runOnOpenMP(void *pool, int64_t count, GluTask task,
                        void *closure) {
  // A team of constant size is reused; one that changes is built anew.
  int threads = static_cast<int>(reinterpret_cast<intptr_t>(pool));
#pragma omp parallel for num_threads(threads) schedule(static)
  for (int64_t index = 0; index < count; ++index)
    task(closure, index);
}

int64_t glu::getAvailableThreads() { return omp_get_num_procs(); }

GluContext glu::createContext(int64_t threads) {
  GluContext context{};
  context.parallelFor = runOnOpenMP;
  context.pool = reinterpret_cast<void *>(static_cast<intptr_t>(threads));
  context.threads = threads;
  return context;
}
