//===- Arrays.h - Python's arrays as tensors ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_BINDINGS_PYTHON_ARRAYS_H
#define GLU_LIB_BINDINGS_PYTHON_ARRAYS_H

#include "Framework.h"

#include <optional>
#include <string>

namespace mlir::glu::python {

nb::dlpack::dtype getDataType(const GluParameter &parameter);

/// NumPy's name for the elements of `parameter`, such as `float32`.
std::string getElementName(const GluParameter &parameter);

/// An array of 16-bit integers that stands for one of bfloat16, which NumPy
/// cannot export.
struct BFloat16Bits {
  nb::object array;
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
