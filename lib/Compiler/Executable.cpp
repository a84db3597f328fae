//===- Executable.cpp - Run a function on host tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Executable.h"

#include "glu/Runtime/Threads.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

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
  return std::unique_ptr<Executable>(
      new Executable(std::move(*code), compiled->functions.front()));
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
    return llvm::createStringError(
        llvm::formatv("the function takes {0} arguments, not {1}", types.size(),
                      arguments.size()));
  for (auto [index, argument, type] : llvm::enumerate(arguments, types))
    if (argument.getType().getElementType() != type.getElementType() ||
        failed(verifyCompatibleShape(argument.getType(), type)))
      return llvm::createStringError(
          llvm::formatv("argument {0} is a {1}, but the function takes a {2}",
                        index, argument.getType(), type));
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
  call.context = createContext(options.threads);
  call.arguments.assign(arguments);
  call.argumentViews = llvm::map_to_vector(arguments, getView);
  call.resultViews.resize(signature.type.getNumResults());
  if (query(&call.context, call.argumentViews.data(), call.resultViews.data(),
            &call.context.scratchBytes))
    return llvm::createStringError(Twine(call.context.message));

  for (auto [type, view] : llvm::zip_equal(
           asTensors(signature.type.getResults()), call.resultViews)) {
    llvm::Expected<HostTensor> result = HostTensor::allocate(
        type.clone(ArrayRef(view.sizes, view.rank)), options.placement);
    if (!result)
      return result.takeError();
    view.data = result->data();
    call.results.push_back(std::move(*result));
  }

  std::optional<Buffer> scratch = options.scratch;
  if (scratch->size() < call.getScratchBytes())
    scratch = Buffer::allocate(call.getScratchBytes(), options.placement);
  if (!scratch)
    return llvm::createStringError(
        llvm::formatv("not enough memory for {0:N} bytes of scratch",
                      call.context.scratchBytes));
  call.scratch = std::move(*scratch);
  call.context.scratch = call.scratch.data();
  return call;
}

llvm::Expected<Invocation> Executable::bind(ArrayRef<HostTensor> arguments,
                                            const RunOptions &options) const {
  if (!function.prepare)
    return bind(function.main, arguments, options);

  llvm::Expected<Invocation> packing =
      bind(*function.prepare, arguments, options);
  if (!packing)
    return packing.takeError();
  if (llvm::Error error = packing->run())
    return error;
  SmallVector<HostTensor> withPanels(arguments);
  llvm::append_range(withPanels, packing->getResults());
  return bind(function.main, withPanels, options);
}

llvm::Error Invocation::run() {
  if (entry(&context, argumentViews.data(), resultViews.data()))
    return llvm::createStringError(Twine(context.message));
  return llvm::Error::success();
}
