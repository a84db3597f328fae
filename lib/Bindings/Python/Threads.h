//===- Threads.h - Whose threads run a kernel -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BINDINGS_PYTHON_THREADS_H
#define GLU_LIB_BINDINGS_PYTHON_THREADS_H

#include "glu-c/Abi.h"

namespace mlir::glu::python {

/// A context on PyTorch's threads if PyTorch is loaded, since two pools would
/// spin against each other; otherwise on our own. If `threads` is 0, it has as
/// many as that pool. Needs the GIL.
GluContext createHostContext(int64_t threads);

} // namespace mlir::glu::python

#endif // GLU_LIB_BINDINGS_PYTHON_THREADS_H
