//===- Framework.h - The library behind an array --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BINDINGS_PYTHON_FRAMEWORK_H
#define GLU_LIB_BINDINGS_PYTHON_FRAMEWORK_H

#include "glu-c/Compiler.h"

#include <nanobind/ndarray.h>

namespace mlir::glu::python {

namespace nb = nanobind;

struct ExchangeApi;

/// What can be done with the arrays of one class: by DLPack's table of C
/// functions if the class has one, and by a `Framework` of
/// `glu_mlir._frameworks`, which documents the methods of the same names.
class Framework {
public:
  /// For an object that is no array, one that lends nothing.
  static const Framework &of(nb::handle array);

  bool owns(nb::handle array) const { return of(array).adapter.is(adapter); }

  nb::object lend(nb::handle array) const { return lendMethod(array); }
  nb::object compact(nb::handle array) const {
    return adapter.attr("compact")(array);
  }
  void claim(nb::handle array) const { claimMethod(array); }
  nb::object adopt(nb::handle array) const { return adoptMethod(array); }

  /// A new array with the shape, elements and device of `prototype`. `element`
  /// is the name of those elements.
  nb::object empty(nb::dlpack::dltensor prototype, nb::handle element) const;

  /// Sets `view` to what `lend` returned, if there is a C function for that.
  bool exportView(nb::handle array, nb::dlpack::dltensor &view) const;

  /// The `CUstream` on which the framework now queues its work for `device`.
  void *getStream(nb::dlpack::device device) const;

private:
  explicit Framework(nb::handle type);

  nb::object type, adapter;
  /// Looked up once, since a call has only microseconds.
  nb::object lendMethod, claimMethod, emptyMethod, adoptMethod;
  const ExchangeApi *api;
};

/// The sizes as a tuple, with None for a dynamic one.
nb::tuple toShape(const int64_t *sizes, int64_t rank);

/// Raises a Python exception, with a message as of `str.format`.
template <typename... Args>
[[noreturn]] void raise(PyObject *type, const char *format, Args &&...args) {
  PyErr_SetObject(type,
                  nb::str(format).format(std::forward<Args>(args)...).ptr());
  throw nb::python_error();
}

} // namespace mlir::glu::python

#endif // GLU_LIB_BINDINGS_PYTHON_FRAMEWORK_H
