//===- Entry.h - Call a compiled function from Python ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BINDINGS_PYTHON_ENTRY_H
#define GLU_LIB_BINDINGS_PYTHON_ENTRY_H

#include "Arrays.h"

#include <memory>
#include <vector>

namespace mlir::glu::python {

/// One function of a kernel. In its arguments, None stands for one that it
/// does not read.
class Entry {
public:
  /// `threads` is 0 for as many as the pool has.
  Entry(std::shared_ptr<GluKernel> kernel, const GluFunction &function,
        int64_t threads);

  const GluFunction &getFunction() const { return function; }

  /// Raises the error that `value` would cause as the argument at `index`.
  void check(size_t index, nb::handle value) const;

  /// Returns the only result, or a tuple. `out` is None, or has the same form
  /// with None for each result to allocate. Releases the GIL while it runs.
  nb::object call(const nb::tuple &arguments, nb::handle out) const;

private:
  std::shared_ptr<GluKernel> kernel;
  const GluFunction &function;
  int64_t threads;
  std::vector<nb::str> resultElements;
};

} // namespace mlir::glu::python

#endif // GLU_LIB_BINDINGS_PYTHON_ENTRY_H
