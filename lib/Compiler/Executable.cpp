//===- Executable.cpp - Run a function on host tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Executable.h"

#include "glu/Runtime/Threads.h"
#include "glu/Tensor/Errors.h"
#include "mlir/IR/TypeUtilities.h"

#include <chrono>

using namespace mlir;
using namespace mlir::glu;

std::unique_ptr<Executable> Executable::compile(ModuleOp module,
                                                const CompileOptions &options) {
  FailureOr<CompiledModule> compiled = glu::compile(module, options);
  if (failed(compiled))
    return nullptr;
  FailureOr<LoadedModule> code = LoadedModule::load(*compiled, module.getLoc());
  if (failed(code))
    return nullptr;
  std::shared_ptr<CudaDevice> gpu;
  if (compiled->target.getDevice() == Device::Cuda) {
    if (const char *failure = CudaDevice::open(gpu)) {
      emitError(module.getLoc())
          << "cannot run code for " << options.target << ": " << failure;
      return nullptr;
    }
  }
  return std::unique_ptr<Executable>(
      new Executable(std::move(*code), compiled->functions.front(),
                     std::move(gpu), options.activations));
}

/// `types`, with scalars as tensors of rank 0.
static SmallVector<RankedTensorType> asTensors(TypeRange types) {
  return llvm::map_to_vector(types, [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return RankedTensorType::get(shaped ? shaped.getShape()
                                        : ArrayRef<int64_t>(),
                                 getElementTypeOrSelf(type));
  });
}

static GluTensor getView(const HostTensor &tensor) {
  GluTensor view{tensor.data(), tensor.getType().getRank(), {}};
  llvm::copy(tensor.getType().getShape(), view.sizes);
  return view;
}

static llvm::Error checkArguments(ArrayRef<HostTensor> arguments,
                                  ArrayRef<RankedTensorType> types) {
  if (arguments.size() != types.size())
    return makeError("the function takes {0} arguments, not {1}", types.size(),
                     arguments.size());
  for (auto [index, argument, type] : llvm::enumerate(arguments, types))
    if (argument.getType().getElementType() != type.getElementType() ||
        failed(verifyCompatibleShape(argument.getType(), type)))
      return makeError("argument {0} is a {1}, but the function takes a {2}",
                       index, argument.getType(), type);
  return llvm::Error::success();
}

llvm::Expected<Invocation> Executable::bind(const Signature &signature,
                                            ArrayRef<HostTensor> arguments,
                                            const RunOptions &options) const {
  if (llvm::Error error =
          checkArguments(arguments, asTensors(signature.type.getInputs())))
    return error;
  auto [entry, query] = code.lookup(signature);
  Invocation call;
  call.entry = entry;
  call.gpu = gpu;
  call.context = createContext(options.threads);
  call.arguments.assign(arguments);
  call.argumentViews = llvm::map_to_vector(arguments, getView);
  call.resultViews.resize(signature.type.getNumResults());
  if (query(&call.context, call.argumentViews.data(), call.resultViews.data(),
            &call.context.scratchBytes))
    return llvm::createStringError(Twine(call.context.message));

  SmallVector<RankedTensorType> types = asTensors(signature.type.getResults());
  for (auto [type, view] : llvm::zip_equal(types, call.resultViews))
    type = type.clone(ArrayRef(view.sizes, view.rank));
  if (llvm::Error error = HostTensor::allocateAll(types, options.placement)
                              .moveInto(call.results))
    return error;
  call.resultViews = llvm::map_to_vector(call.results, getView);

  if (llvm::Error error = gpu ? call.allocateOnGpu(signature.type.getInputs())
                              : call.allocateOnHost(options))
    return error;
  return call;
}

llvm::Expected<SmallVector<HostTensor>>
Executable::prepare(ArrayRef<HostTensor> arguments,
                    const RunOptions &options) const {
  SmallVector<HostTensor> prepared(arguments);
  if (!function.prepare)
    return prepared;

  llvm::Expected<Invocation> packing =
      bind(*function.prepare, arguments, options);
  if (llvm::Error error = packing ? packing->run() : packing.takeError())
    return error;
  llvm::append_range(prepared, packing->getResults());
  // Pages that nothing touches take no memory.
  for (unsigned index : function.main.unreadArguments.set_bits())
    if (llvm::Error error = HostTensor::allocate(prepared[index].getType())
                                .moveInto(prepared[index]))
      return error;
  return prepared;
}

llvm::Expected<Invocation>
Executable::bindPrepared(ArrayRef<HostTensor> prepared,
                         const RunOptions &options) const {
  return bind(function.main, prepared, options);
}

llvm::Expected<Invocation> Executable::bind(ArrayRef<HostTensor> arguments,
                                            const RunOptions &options) const {
  llvm::Expected<SmallVector<HostTensor>> prepared =
      prepare(arguments, options);
  if (!prepared)
    return prepared.takeError();
  return bindPrepared(*prepared, options);
}

llvm::Error Invocation::allocateOnHost(const RunOptions &options) {
  std::optional<Buffer> memory = options.scratch;
  if (memory->size() < getScratchBytes())
    memory = Buffer::allocate(getScratchBytes(), options.placement);
  if (!memory)
    return makeError("not enough memory for {0:N} bytes of scratch",
                     context.scratchBytes);
  scratch = std::move(*memory);
  context.scratch = scratch.data();
  return llvm::Error::success();
}

llvm::Error Invocation::allocateOnGpu(TypeRange argumentTypes) {
  SmallVector<std::pair<void **, size_t>> wanted{
      {&context.scratch, getScratchBytes()}};
  for (auto [type, tensor, view] :
       llvm::zip_equal(argumentTypes, arguments, argumentViews))
    if (isa<ShapedType>(type))
      wanted.emplace_back(&view.data, tensor.getSizeInBytes());
  for (auto [tensor, view] : llvm::zip_equal(results, resultViews))
    wanted.emplace_back(&view.data, tensor.getSizeInBytes());

  for (auto [address, bytes] : wanted) {
    if (const char *failure = gpu->allocate(bytes, gpuMemory.emplace_back()))
      return makeError("cannot allocate {0:N} bytes on the GPU: {1}", bytes,
                       failure);
    *address = gpuMemory.back().get();
  }
  return llvm::Error::success();
}

llvm::Expected<double> Invocation::time() {
  auto call = [&] {
    return entry(&context, argumentViews.data(), resultViews.data())
               ? context.message
               : nullptr;
  };
  const char *failure = nullptr;
  float milliseconds = 0;
  if (gpu) {
    failure = gpu->run(call, milliseconds);
  } else {
    auto start = std::chrono::steady_clock::now();
    failure = call();
    milliseconds = std::chrono::duration<float, std::milli>(
                       std::chrono::steady_clock::now() - start)
                       .count();
  }
  if (failure)
    return makeError("{0}", failure);
  return milliseconds;
}

llvm::Error Invocation::run() {
  // Only what lies on a GPU has two addresses.
  for (auto [tensor, view] : llvm::zip_equal(arguments, argumentViews))
    if (view.data != tensor.data())
      if (const char *failure =
              gpu->upload(tensor.data(), view.data, tensor.getSizeInBytes()))
        return makeError("cannot copy an argument to the GPU: {0}", failure);
  if (llvm::Error error = time().takeError())
    return error;
  for (auto [tensor, view] : llvm::zip_equal(results, resultViews))
    if (view.data != tensor.data())
      if (const char *failure =
              gpu->download(view.data, tensor.data(), tensor.getSizeInBytes()))
        return makeError("cannot copy a result from the GPU: {0}", failure);
  return llvm::Error::success();
}
