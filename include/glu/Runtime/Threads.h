//===- Threads.h - The default thread pool --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNTIME_THREADS_H
#define GLU_RUNTIME_THREADS_H

#include "glu-c/Abi.h"

namespace mlir::glu {

/// The number of processors that this process may run on.
int64_t getAvailableThreads();

/// A context without scratch memory that runs on OpenMP's threads.
GluContext createContext(int64_t threads);

} // namespace mlir::glu

#endif // GLU_RUNTIME_THREADS_H
