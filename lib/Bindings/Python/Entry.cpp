//===- Entry.cpp - Call a compiled function from Python -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Entry.h"

#include "Threads.h"

#include <algorithm>

using namespace mlir::glu::python;

static void raiseOnFailure(GluStatus status, const GluContext &context) {
  if (status == GLU_SUCCESS)
    return;
  bool isCallersFault =
      status == GLU_BAD_ARGUMENT || status == GLU_CHECK_FAILED;
  // The message may quote an assertion of the program, in any encoding.
  PyErr_Format(isCallersFault ? PyExc_ValueError : PyExc_RuntimeError, "%s",
               context.message);
  throw nb::python_error();
}

/// The tensor of an argument that the function does not read.
static GluTensor getPlaceholder(const GluParameter &parameter) {
  GluTensor tensor{nullptr, parameter.rank, {}};
  std::replace_copy(parameter.sizes, parameter.sizes + parameter.rank,
                    tensor.sizes, int64_t(GLU_DYNAMIC_SIZE), int64_t(0));
  return tensor;
}

namespace {
/// What an error calls an array: `argument 2`.
struct Role {
  const char *noun;
  size_t index;
};

/// Turns the objects of one call into tensors, and keeps their memory alive.
class Frame {
public:
  explicit Frame(const GluFunction &function) : function(function) {
    arrays.reserve(function.argumentCount + function.resultCount + 1);
  }

  GluTensor addArgument(size_t index, nb::handle value);

  /// These set the data of `result`, which has the sizes that the query gave.
  void addOutput(size_t index, nb::handle array, GluTensor &result);
  nb::object addNewResult(size_t index, nb::handle element, GluTensor &result);

  /// Takes the scratch memory and the stream from the caller's framework, and
  /// returns the number of the GPU.
  int setUpGpu(GluContext &context);

  /// A result of `addNewResult`, once it is written, as the caller gets it.
  nb::object publish(nb::object result);

private:
  const BorrowedArray &borrow(const Framework &framework, nb::handle array,
                              const GluParameter &parameter,
                              const int64_t *sizes, Role role);
  const Framework &getCaller();
  nb::dlpack::device getDevice() const;

  const GluFunction &function;
  std::vector<BorrowedArray> arrays;
  std::vector<nb::bytes> scalars;
  /// The framework of the first array among the arguments.
  const Framework *caller = nullptr;
  std::optional<int> gpu;
};
} // namespace

const BorrowedArray &Frame::borrow(const Framework &framework, nb::handle array,
                                   const GluParameter &parameter,
                                   const int64_t *sizes, Role role) {
  auto [noun, index] = role;
  std::optional<BorrowedArray> borrowed =
      BorrowedArray::borrow(framework, array);
  if (!borrowed)
    raise(PyExc_TypeError,
          "{} {} must be an array of {} that supports DLPack, not this {}",
          noun, index, getElementName(parameter).c_str(), nb::inst_name(array));
  if (!borrowed->hasElements(parameter))
    raise(PyExc_TypeError, "{} {} must be an array of {}, not of {}", noun,
          index, getElementName(parameter).c_str(),
          borrowed->getElementName().c_str());
  if (!borrowed->hasShape(sizes, parameter.rank))
    raise(PyExc_ValueError, "{} {} must have the shape {}, not {}", noun, index,
          toShape(sizes, parameter.rank), borrowed->getShape());
  if (!borrowed->isOn(function.device))
    raise(PyExc_ValueError,
          "{} {} must be on {}, which the function is compiled for", noun,
          index, function.device == GLU_CUDA ? "a CUDA device" : "the CPU");
  if (!borrowed->hasMemory())
    raise(PyExc_ValueError, "{} {} has no memory behind it", noun, index);
  if (function.device == GLU_CUDA) {
    int own = borrowed->getDeviceIndex();
    if (gpu.value_or(own) != own)
      raise(PyExc_ValueError, "{} {} is on GPU {}, but others are on GPU {}",
            noun, index, own, *gpu);
    gpu = own;
  }
  return arrays.emplace_back(std::move(*borrowed));
}

GluTensor Frame::addArgument(size_t index, nb::handle value) {
  const GluParameter &parameter = function.arguments[index];
  if (parameter.isUnread && value.is_none())
    return getPlaceholder(parameter);
  if (parameter.isScalar) {
    const nb::bytes &bytes = scalars.emplace_back(
        nb::module_::import_("glu_mlir._frameworks")
            .attr("encode_scalar")(value, getElementName(parameter).c_str(),
                                   index));
    return {const_cast<void *>(bytes.data()), 0, {}};
  }

  const Framework &framework = Framework::of(value);
  if (!caller)
    caller = &framework;
  Role role{"argument", index};
  const BorrowedArray &array =
      borrow(framework, value, parameter, parameter.sizes, role);
  if (array.isDense() || parameter.isUnread)
    return array.getTensor();
  nb::object copy = framework.compact(value);
  return borrow(Framework::of(copy), copy, parameter, parameter.sizes, role)
      .getTensor();
}

void Frame::addOutput(size_t index, nb::handle array, GluTensor &result) {
  const Framework &framework = Framework::of(array);
  const BorrowedArray &borrowed = borrow(
      framework, array, function.results[index], result.sizes, {"out", index});
  if (!borrowed.isDense())
    raise(PyExc_ValueError, "out {} must be contiguous and aligned", index);
  framework.claim(array);
  result.data = borrowed.getTensor().data;
}

const Framework &Frame::getCaller() {
  if (caller)
    return *caller;
  if (function.device == GLU_CUDA)
    raise(PyExc_ValueError, "a GPU function needs an array among its "
                            "arguments, to tell the device and the stream");
  caller = &Framework::of(nb::none());
  return *caller;
}

nb::dlpack::device Frame::getDevice() const {
  return {gpu ? nb::device::cuda::value : nb::device::cpu::value,
          gpu.value_or(0)};
}

nb::object Frame::addNewResult(size_t index, nb::handle element,
                               GluTensor &result) {
  nb::object array = getCaller().empty(
      {nullptr, getDevice(), static_cast<int32_t>(result.rank),
       getDataType(function.results[index]), result.sizes},
      element);
  result.data = borrow(Framework::of(array), array, function.results[index],
                       result.sizes, {"result", index})
                    .getTensor()
                    .data;
  return array;
}

int Frame::setUpGpu(GluContext &context) {
  const Framework &framework = getCaller();
  context.stream = framework.getStream(getDevice());
  // Its allocator reuses the memory only after what the stream has queued.
  int64_t bytes = context.scratchBytes + GLU_SCRATCH_ALIGNMENT;
  nb::object array =
      framework.empty({nullptr, getDevice(), 1, nb::dtype<uint8_t>(), &bytes},
                      nb::str("uint8"));
  context.scratch =
      arrays.emplace_back(BorrowedArray::borrow(framework, array).value())
          .getTensor()
          .data;
  size_t space = bytes;
  std::align(GLU_SCRATCH_ALIGNMENT, context.scratchBytes, context.scratch,
             space);
  return *gpu;
}

nb::object Frame::publish(nb::object result) {
  return caller->owns(result) ? result : caller->adopt(result);
}

Entry::Entry(std::shared_ptr<GluKernel> kernel, const GluFunction &function,
             int64_t threads)
    : kernel(std::move(kernel)), function(function), threads(threads) {
  for (int64_t index = 0; index < function.resultCount; ++index)
    resultElements.emplace_back(
        getElementName(function.results[index]).c_str());
}

void Entry::check(size_t index, nb::handle value) const {
  if (index >= static_cast<size_t>(function.argumentCount))
    throw nb::index_error();
  Frame(function).addArgument(index, value);
}

/// The array that `out` gives for each result, or None.
static std::vector<nb::object> unpackOutputs(nb::handle out, size_t count) {
  if (out.is_none() || (count == 1 && !nb::isinstance<nb::tuple>(out)))
    return std::vector<nb::object>(count, nb::borrow(out));
  if (!nb::isinstance<nb::tuple>(out) || nb::len(out) != count)
    raise(PyExc_TypeError, "out must be a tuple of {} array(s)", count);
  std::vector<nb::object> outputs;
  for (nb::handle array : out)
    outputs.push_back(nb::borrow(array));
  return outputs;
}

nb::object Entry::call(const nb::tuple &values, nb::handle out) const {
  size_t argumentCount = function.argumentCount;
  if (values.size() != argumentCount)
    raise(PyExc_TypeError, "expected {} arguments", argumentCount);
  std::vector<nb::object> outputs = unpackOutputs(out, function.resultCount);

  Frame frame(function);
  std::vector<GluTensor> tensors(argumentCount + outputs.size());
  GluTensor *arguments = tensors.data(), *results = arguments + argumentCount;
  for (size_t index = 0; index < argumentCount; ++index)
    arguments[index] = frame.addArgument(index, values[index]);

  GluContext context = createHostContext(threads);
  raiseOnFailure(
      function.query(&context, arguments, results, &context.scratchBytes),
      context);
  std::optional<int> gpu;
  if (function.device == GLU_CUDA)
    gpu = frame.setUpGpu(context);
  std::vector<nb::object *> created;
  for (size_t index = 0; index < outputs.size(); ++index) {
    nb::object &output = outputs[index];
    if (!output.is_none()) {
      frame.addOutput(index, output, results[index]);
      continue;
    }
    output = frame.addNewResult(index, resultElements[index], results[index]);
    created.push_back(&output);
  }

  GluStatus status;
  {
    nb::gil_scoped_release release;
    status = gpu ? gluCallOnGpu(&function, *gpu, &context, arguments, results)
                 : gluCall(&function, &context, arguments, results);
  }
  raiseOnFailure(status, context);

  for (nb::object *result : created)
    *result = frame.publish(std::move(*result));
  if (outputs.size() == 1)
    return outputs.front();
  nb::list all;
  for (const nb::object &output : outputs)
    all.append(output);
  return nb::tuple(all);
}
