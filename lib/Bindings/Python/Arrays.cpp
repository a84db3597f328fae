//===- Arrays.cpp - Python's arrays as tensors ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Arrays.h"

#include <nanobind/stl/optional.h>

#include <algorithm>

using namespace mlir::glu;
using namespace mlir::glu::python;
using nb::dlpack::dtype_code;

namespace {
/// DLPack's table of C functions, `DLPackExchangeAPI`, as far as it is used.
/// It exports a PyTorch tensor in a twentieth of the time of `__dlpack__`.
struct ExchangeApi {
  uint32_t majorVersion, minorVersion;
  void *previousApi, *allocate, *exportOwning, *importOwning;
  int (*exportView)(void *object, nb::dlpack::dltensor *view);
};

/// Interned once, since a call has no time to make strings. Never freed.
nb::handle intern(const char *name) { return PyUnicode_InternFromString(name); }
} // namespace

static nb::dlpack::dtype getDataType(const GluParameter &parameter) {
  // In the order of `GluElementKind`.
  constexpr dtype_code kCodes[] = {dtype_code::Bool, dtype_code::Int,
                                   dtype_code::UInt, dtype_code::Float,
                                   dtype_code::Bfloat};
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

nb::tuple python::toShape(const int64_t *sizes, int64_t rank) {
  nb::list shape;
  for (int64_t dim = 0; dim < rank; ++dim)
    shape.append(sizes[dim] == GLU_DYNAMIC_SIZE ? std::nullopt
                                                : std::optional(sizes[dim]));
  return nb::tuple(shape);
}

//===----------------------------------------------------------------------===//
// Framework
//===----------------------------------------------------------------------===//

Framework Framework::of(nb::handle array) {
  // Not a static initializer: an import may let another thread run.
  static nb::handle lookup;
  if (!lookup.is_valid())
    lookup =
        nb::object(
            nb::module_::import_("glu_mlir._frameworks").attr("framework_of"))
            .release();
  return Framework(lookup(array.type()));
}

nb::object Framework::lend(nb::handle array) const {
  static nb::handle name = intern("lend");
  return adapter.attr(name)(array);
}

nb::object Framework::compact(nb::handle array) const {
  return adapter.attr("compact")(array);
}

void Framework::claim(nb::handle array) const {
  static nb::handle name = intern("claim");
  adapter.attr(name)(array);
}

nb::object Framework::empty(nb::handle shape, nb::handle element,
                            std::optional<int> gpu) const {
  static nb::handle name = intern("empty");
  return adapter.attr(name)(shape, element, gpu);
}

nb::object Framework::adopt(nb::handle array) const {
  return adapter.attr("adopt")(array);
}

void *Framework::getStream(nb::handle array) const {
  return reinterpret_cast<void *>(
      nb::cast<uintptr_t>(adapter.attr("stream")(array)));
}

nb::object Framework::getExchangeApi() const {
  static nb::handle name = intern("exchange_api");
  return adapter.attr(name);
}

//===----------------------------------------------------------------------===//
// BorrowedArray
//===----------------------------------------------------------------------===//

static const ExchangeApi *findExchangeApi(const Framework &framework) {
  nb::object capsule = framework.getExchangeApi();
  if (capsule.is_none())
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(
      nb::cast<nb::capsule>(capsule).data("dlpack_exchange_api"));
  return api->majorVersion == 1 && api->exportView ? api : nullptr;
}

std::optional<BorrowedArray> BorrowedArray::borrow(const Framework &framework,
                                                   nb::handle array) {
  BorrowedArray borrowed;
  borrowed.owner = framework.lend(array);
  if (const ExchangeApi *api = findExchangeApi(framework)) {
    if (api->exportView(borrowed.owner.ptr(), &borrowed.view) != 0)
      throw nb::python_error();
    return borrowed;
  }

  bool isBits = nb::isinstance<BFloat16Bits>(borrowed.owner);
  nb::handle exporter =
      isBits ? nb::cast<BFloat16Bits &>(borrowed.owner).array : borrowed.owner;
  nb::ndarray<nb::ro> &imported = borrowed.imported;
  if (exporter.is_none() ||
      !nb::try_cast(exporter, imported, /*convert=*/false))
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
  return view.dtype == getDataType(parameter);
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
