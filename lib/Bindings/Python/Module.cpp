//===- Module.cpp - glu_mlir._native, over the C API ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// glu_mlir/_native.pyi describes this module.

#include "Entry.h"

#include <nanobind/stl/optional.h>

#include <array>
#include <cstring>

using namespace mlir::glu::python;
using namespace nb::literals;

/// Diagnostics quote the input, which need not be UTF-8.
static nb::object decode(const char *text) {
  if (!text)
    return nb::none();
  return nb::bytes(text).attr("decode")("utf-8", "replace");
}

static nb::object takeText(char *text) {
  std::unique_ptr<char, decltype(&gluFreeText)> owner(text, gluFreeText);
  return decode(text);
}

static nb::tuple compile(const nb::bytes &ir, const char *entry,
                         const char *target, bool prepare, int64_t threads,
                         const nb::bytes &cacheDirectory, uint64_t cacheBytes,
                         bool int8Activations) {
  GluCompileOptions options{
      entry,
      target,
      prepare,
      cacheDirectory.c_str(),
      cacheBytes,
      int8Activations ? GLU_ACTIVATIONS_INT8 : GLU_ACTIVATIONS_FLOAT};
  std::string_view source(ir.c_str(), ir.size());
  char *diagnostics;
  std::shared_ptr<GluKernel> kernel;
  {
    nb::gil_scoped_release release;
    kernel.reset(
        gluCompile(source.data(), source.size(), &options, &diagnostics),
        gluDestroyKernel);
  }
  nb::object text = takeText(diagnostics);
  if (!kernel)
    return nb::make_tuple(nb::none(), text);

  std::optional<Entry> packer;
  if (const GluFunction *function = gluGetPrepareFunction(kernel.get()))
    packer.emplace(kernel, *function, threads);
  return nb::make_tuple(
      nb::make_tuple(Entry(kernel, *gluGetFunction(kernel.get()), threads),
                     std::move(packer), gluWasCached(kernel.get())),
      text);
}

static nb::tuple optimize(const nb::bytes &ir, const char *pipeline) {
  using Remarks = std::vector<std::array<std::string, 6>>;
  auto collect = [](void *remarks, const GluRemark *remark) {
    static_cast<Remarks *>(remarks)->push_back(
        {remark->kind, remark->category, remark->message, remark->location,
         remark->name, remark->function});
  };
  std::string_view source(ir.c_str(), ir.size());
  Remarks remarks;
  char *optimized, *diagnostics;
  {
    nb::gil_scoped_release release;
    optimized = gluOptimize(source.data(), source.size(), pipeline, collect,
                            &remarks, &diagnostics);
  }
  nb::list rows;
  for (const auto &remark : remarks) {
    nb::list fields;
    for (const std::string &field : remark)
      fields.append(decode(field.c_str()));
    rows.append(fields);
  }
  return nb::make_tuple(takeText(optimized), rows, takeText(diagnostics));
}

static nb::ndarray<nb::numpy, uint8_t> allocate(size_t bytes) {
  GluBuffer *buffer = gluCreateBuffer(bytes);
  if (!buffer)
    throw std::bad_alloc();
  nb::capsule owner(buffer, [](void *buffer) noexcept {
    gluDestroyBuffer(static_cast<GluBuffer *>(buffer));
  });
  return {gluGetBufferData(buffer), {bytes}, owner};
}

static nb::list describe(const GluParameter *parameters, int64_t count) {
  nb::list described;
  for (const GluParameter *at = parameters; at != parameters + count; ++at)
    described.append(nb::make_tuple(getElementName(*at).c_str(),
                                    toShape(at->sizes, at->rank), at->isScalar,
                                    at->isUnread));
  return described;
}

NB_MODULE(_native, module) {
  // Frameworks keep models alive past the end of the interpreter.
  nb::set_leak_warnings(false);

  module.attr("version") = gluGetVersion();
  module.def("compile", compile);
  module.def("optimize", optimize);
  module.def("allocate", allocate);

  nb::class_<BFloat16Bits>(module, "BFloat16Bits").def(nb::init<nb::object>());

  nb::class_<Entry>(module, "Entry")
      .def_prop_ro("arguments",
                   [](const Entry &entry) {
                     const GluFunction &function = entry.getFunction();
                     return describe(function.arguments,
                                     function.argumentCount);
                   })
      .def_prop_ro("results",
                   [](const Entry &entry) {
                     const GluFunction &function = entry.getFunction();
                     return describe(function.results, function.resultCount);
                   })
      .def("check", &Entry::check, "index"_a, "value"_a.none())
      .def("call", &Entry::call, "arguments"_a, "out"_a.none());
}
