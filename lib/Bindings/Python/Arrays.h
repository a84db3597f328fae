//===- Arrays.h - Python's arrays as tensors ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BINDINGS_PYTHON_ARRAYS_H
#define GLU_LIB_BINDINGS_PYTHON_ARRAYS_H

#include "glu-c/Compiler.h"

#include <nanobind/ndarray.h>

#include <optional>
#include <string>

namespace mlir::glu::python {

namespace nb = nanobind;

/// NumPy's name for the elements of `parameter`, such as `float32`.
std::string getElementName(const GluParameter &parameter);

/// The sizes as a tuple, with None for a dynamic one.
nb::tuple toShape(const int64_t *sizes, int64_t rank);

/// An array of 16-bit integers that stands for one of bfloat16, which NumPy
/// cannot export.
struct BFloat16Bits {
  nb::object array;
};

/// A `Framework` of `glu_mlir._frameworks`, which documents these methods.
class Framework {
public:
  /// For an object that is no array, one that refuses to lend it.
  static Framework of(nb::handle array);

  nb::object lend(nb::handle array) const;
  nb::object compact(nb::handle array) const;
  void claim(nb::handle array) const;
  nb::object empty(nb::handle shape, nb::handle element,
                   std::optional<int> gpu) const;
  nb::object adopt(nb::handle array) const;
  void *getStream(nb::handle array) const;
  nb::object getExchangeApi() const;

  bool operator==(const Framework &other) const {
    return adapter.is(other.adapter);
  }

private:
  explicit Framework(nb::object adapter) : adapter(std::move(adapter)) {}

  nb::object adapter;
};

/// The memory of an array, held for the time of a call.
class BorrowedArray {
public:
  /// Nothing if `array` does not support DLPack.
  static std::optional<BorrowedArray> borrow(const Framework &framework,
                                             nb::handle array);

  bool hasElements(const GluParameter &parameter) const;
  /// Whether it has these sizes, of which a dynamic one stands for any.
  bool hasShape(const int64_t *sizes, int64_t rank) const;
  /// Whether it is row-major without gaps, and as aligned as its elements.
  bool isDense() const;
  /// False for an array with elements but no memory, as tracers make them.
  bool hasMemory() const;
  bool isOn(GluDevice device) const;
  int getDeviceIndex() const { return view.device.device_id; }

  std::string getElementName() const;
  nb::tuple getShape() const { return toShape(view.shape, view.ndim); }
  /// Its rank must be at most `GLU_MAX_RANK`.
  GluTensor getTensor() const;

private:
  BorrowedArray() = default;

  char *getData() const;
  bool isEmpty() const;

  nb::object owner;
  nb::ndarray<nb::ro> imported;
  nb::dlpack::dltensor view;
};

} // namespace mlir::glu::python

#endif // GLU_LIB_BINDINGS_PYTHON_ARRAYS_H
