//===- Arrays.cpp - Python's arrays as tensors ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"

#include <algorithm>

using namespace mlir::glu;
using namespace mlir::glu::python;
using nb::dlpack::dtype_code;

nb::dlpack::dtype python::getDataType(const GluParameter &parameter) {
  // In the order of `GluElementKind`.
  constexpr dtype_code kCodes[] = {dtype_code::Bool, dtype_code::Int,
                                   dtype_code::Float, dtype_code::Bfloat};
  return {static_cast<uint8_t>(kCodes[parameter.kind]),
          static_cast<uint8_t>(8 * parameter.elementBytes), /*lanes=*/1};
}

static std::string getName(nb::dlpack::dtype type) {
  std::string bits = std::to_string(type.bits);
  switch (static_cast<dtype_code>(type.code)) {
  case dtype_code::Bool:
    return "bool";
  case dtype_code::Int:
    return "int" + bits;
  case dtype_code::UInt:
    return "uint" + bits;
  case dtype_code::Float:
    return "float" + bits;
  case dtype_code::Bfloat:
    return "bfloat" + bits;
  case dtype_code::Complex:
    return "complex" + bits;
  default:
    return "DLPack type " + std::to_string(type.code);
  }
}

std::string python::getElementName(const GluParameter &parameter) {
  return getName(getDataType(parameter));
}

std::optional<BorrowedArray> BorrowedArray::borrow(const Framework &framework,
                                                   nb::handle array) {
  BorrowedArray borrowed;
  borrowed.owner = framework.lend(array);
  if (borrowed.owner.is_none())
    return std::nullopt;
  if (framework.exportView(borrowed.owner, borrowed.view))
    return borrowed;

  bool isBits = nb::isinstance<BFloat16Bits>(borrowed.owner);
  nb::handle exporter =
      isBits ? nb::cast<BFloat16Bits &>(borrowed.owner).array : borrowed.owner;
  nb::ndarray<nb::ro> &imported = borrowed.imported;
  if (!nb::try_cast(exporter, imported, /*convert=*/false))
    return std::nullopt;
  borrowed.view = {const_cast<void *>(imported.data()),
                   {imported.device_type(), imported.device_id()},
                   static_cast<int32_t>(imported.ndim()),
                   imported.dtype(),
                   const_cast<int64_t *>(imported.shape_ptr()),
                   const_cast<int64_t *>(imported.stride_ptr())};
  if (isBits)
    borrowed.view.dtype.code = static_cast<uint8_t>(dtype_code::Bfloat);
  return borrowed;
}

char *BorrowedArray::getData() const {
  return static_cast<char *>(view.data) + view.byte_offset;
}

bool BorrowedArray::isEmpty() const {
  return std::count(view.shape, view.shape + view.ndim, 0) > 0;
}

bool BorrowedArray::hasElements(const GluParameter &parameter) const {
  // MLIR's integers have no sign.
  nb::dlpack::dtype type = view.dtype;
  if (type.code == static_cast<uint8_t>(dtype_code::UInt))
    type.code = static_cast<uint8_t>(dtype_code::Int);
  return type == getDataType(parameter);
}

bool BorrowedArray::hasShape(const int64_t *sizes, int64_t rank) const {
  return std::equal(sizes, sizes + rank, view.shape, view.shape + view.ndim,
                    [](int64_t wanted, int64_t size) {
                      return wanted == GLU_DYNAMIC_SIZE || wanted == size;
                    });
}

bool BorrowedArray::isDense() const {
  if (isEmpty())
    return true;
  int64_t stride = 1;
  for (int dim = view.ndim - 1; view.strides && dim >= 0; --dim) {
    if (view.shape[dim] != 1 && view.strides[dim] != stride)
      return false;
    stride *= view.shape[dim];
  }
  return reinterpret_cast<uintptr_t>(getData()) % (view.dtype.bits / 8) == 0;
}

bool BorrowedArray::hasMemory() const { return view.data || isEmpty(); }

bool BorrowedArray::isOn(GluDevice device) const {
  int type = view.device.device_type;
  if (device == GLU_CUDA)
    return type == nb::device::cuda::value ||
           type == nb::device::cuda_managed::value;
  return type == nb::device::cpu::value || type == nb::device::cuda_host::value;
}

std::string BorrowedArray::getElementName() const {
  return getName(view.dtype);
}

GluTensor BorrowedArray::getTensor() const {
  GluTensor tensor{getData(), view.ndim, {}};
  std::copy_n(view.shape, view.ndim, tensor.sizes);
  return tensor;
}
