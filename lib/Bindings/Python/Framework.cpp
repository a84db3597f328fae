//===- Framework.cpp - The library behind an array ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Framework.h"

#include <nanobind/stl/optional.h>

#include <string>
#include <unordered_map>

using namespace mlir::glu;
using namespace mlir::glu::python;
using nb::dlpack::dltensor;

/// Version 1 of `DLPackExchangeAPI`. Each function returns 0 on success.
struct python::ExchangeApi {
  using SetError = void(void *context, const char *kind, const char *message);

  uint32_t majorVersion, minorVersion;
  const ExchangeApi *previous;
  int (*allocate)(dltensor *prototype, void **managed, void *errorContext,
                  SetError *setError);
  int (*exportManaged)(void *object, void **managed);
  int (*importManaged)(void *managed, PyObject **object);
  /// May be null.
  int (*exportView)(void *object, dltensor *view);
  int (*getStream)(int32_t deviceType, int32_t deviceIndex, void **stream);
};

static const ExchangeApi *findExchangeApi(nb::handle type) {
  nb::object capsule =
      nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!nb::isinstance<nb::capsule>(capsule))
    return nullptr;
  const auto *api = static_cast<const ExchangeApi *>(
      nb::cast<nb::capsule>(capsule).data("dlpack_exchange_api"));
  while (api && api->majorVersion != 1)
    api = api->previous;
  return api;
}

nb::tuple python::toShape(const int64_t *sizes, int64_t rank) {
  nb::list shape;
  for (int64_t dim = 0; dim < rank; ++dim)
    shape.append(sizes[dim] == GLU_DYNAMIC_SIZE ? std::nullopt
                                                : std::optional(sizes[dim]));
  return nb::tuple(shape);
}

Framework::Framework(nb::handle type)
    : type(nb::borrow(type)),
      adapter(nb::module_::import_("glu_mlir._frameworks")
                  .attr("framework_of")(type)),
      lendMethod(adapter.attr("lend")), claimMethod(adapter.attr("claim")),
      emptyMethod(adapter.attr("empty")), adoptMethod(adapter.attr("adopt")),
      api(findExchangeApi(type)) {}

const Framework &Framework::of(nb::handle array) {
  // The GIL guards it. It is never destroyed, as Python is gone by then.
  static auto &known = *new std::unordered_map<PyObject *, Framework>;
  nb::handle type = array.type();
  if (auto found = known.find(type.ptr()); found != known.end())
    return found->second;
  return known.emplace(type.ptr(), Framework(type)).first->second;
}

nb::object Framework::empty(dltensor prototype, nb::handle element) const {
  std::optional<int> gpu;
  if (prototype.device.device_type == nb::device::cuda::value)
    gpu = prototype.device.device_id;
  nb::object array =
      emptyMethod(toShape(prototype.shape, prototype.ndim), element, gpu);
  if (!array.is_none())
    return array;

  std::string error;
  auto setError = [](void *error, const char *, const char *message) {
    *static_cast<std::string *>(error) = message;
  };
  void *managed = nullptr;
  if (!api || api->allocate(&prototype, &managed, &error, setError) != 0)
    raise(PyExc_RuntimeError, "cannot allocate a {}: {}", nb::type_name(type),
          error.c_str());
  PyObject *imported = nullptr;
  if (api->importManaged(managed, &imported) != 0)
    throw nb::python_error();
  return nb::steal(imported);
}

bool Framework::exportView(nb::handle array, dltensor &view) const {
  if (!api || !api->exportView)
    return false;
  if (api->exportView(array.ptr(), &view) != 0)
    throw nb::python_error();
  return true;
}

void *Framework::getStream(nb::dlpack::device device) const {
  if (!api)
    raise(PyExc_TypeError,
          "a GPU function takes its stream and its memory from the first "
          "array's __dlpack_c_exchange_api__, which a {} lacks",
          nb::type_name(type));
  void *stream = nullptr;
  if (api->getStream(device.device_type, device.device_id, &stream) != 0)
    throw nb::python_error();
  return stream;
}
