//===- Executable.cpp - Compile and run in this process -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Executable.h"

#include "glu/Compiler/ObjectCode.h"
#include "glu/Compiler/Pipelines.h"
#include "glu/Conversion/Passes.h"
#include "glu/Runtime/Threads.h"
#include "glu/Schedule/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

/// A copy of `module` whose only public function is `entry`.
static OwningOpRef<ModuleOp> selectEntry(ModuleOp module, StringRef entry) {
  OwningOpRef<ModuleOp> copy = module.clone();
  auto selected = copy->lookupSymbol<func::FuncOp>(entry);
  if (!selected || selected.isExternal()) {
    emitError(module.getLoc()) << "there is no function @" << entry;
    return nullptr;
  }
  for (auto symbol : copy->getOps<SymbolOpInterface>())
    symbol.setPrivate();
  selected.setPublic();
  return copy;
}

static SmallVector<RankedTensorType> asTensors(TypeRange types) {
  return llvm::map_to_vector(types, [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return RankedTensorType::get(shaped ? shaped.getShape()
                                        : ArrayRef<int64_t>(),
                                 getElementTypeOrSelf(type));
  });
}

Executable::Executable() = default;
Executable::~Executable() = default;

llvm::Error Executable::load(std::unique_ptr<llvm::MemoryBuffer> object) {
  if (llvm::Error error = llvm::orc::LLJITBuilder().create().moveInto(jit))
    return error;
  return jit->addObjectFile(std::move(object));
}

llvm::Error Executable::resolve(StringRef name, FunctionType type,
                                Function &function) {
  llvm::orc::ExecutorAddr entry, query;
  if (llvm::Error error = jit->lookup(getEntrySymbol(name)).moveInto(entry))
    return error;
  if (llvm::Error error = jit->lookup(getQuerySymbol(name)).moveInto(query))
    return error;
  function = {asTensors(type.getInputs()), asTensors(type.getResults()),
              entry.toPtr<GluEntry>(), query.toPtr<GluQuery>()};
  return llvm::Error::success();
}

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const CompileOptions &options) {
  Location loc = source.getLoc();
  FailureOr<CpuTarget> target = CpuTarget::lookup(options.target, loc);
  if (failed(target) || failed(target->verifyRunsHere(loc)))
    return nullptr;
  OwningOpRef<ModuleOp> module = selectEntry(source, options.entry);
  if (!module)
    return nullptr;

  CpuPipelineOptions pipeline;
  pipeline.target = options.target;
  pipeline.prepareWeights = options.prepareWeights;
  pipeline.plain = options.plain;
  auto run = [&](auto buildPipeline) {
    PassManager passes(source.getContext());
    // The translation to LLVM verifies the end result.
    passes.enableVerifier(false);
    buildPipeline(passes, pipeline);
    return passes.run(*module);
  };

  if (failed(run(buildCpuTensorPipeline)))
    return nullptr;
  SmallVector<std::pair<std::string, FunctionType>, 2> signatures;
  for (auto function : module->getOps<func::FuncOp>())
    if (function.isPublic())
      signatures.emplace_back(function.getName(), function.getFunctionType());
  if (failed(run(buildCpuLoweringPipeline)))
    return nullptr;
  std::unique_ptr<llvm::MemoryBuffer> object = emitObject(*module, *target);
  if (!object)
    return nullptr;

  std::unique_ptr<Executable> executable(new Executable);
  llvm::Error error = executable->load(std::move(object));
  for (const auto &[name, type] : signatures)
    if (!error)
      error = executable->resolve(name, type,
                                  name == options.entry
                                      ? executable->main
                                      : executable->prepare.emplace());
  if (error) {
    emitError(loc) << toString(std::move(error));
    return nullptr;
  }
  return executable;
}

//===----------------------------------------------------------------------===//
// Running
//===----------------------------------------------------------------------===//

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

llvm::Expected<Invocation> Executable::bind(const Function &function,
                                            ArrayRef<HostTensor> arguments,
                                            const RunOptions &options) {
  if (llvm::Error error = checkArguments(arguments, function.arguments))
    return error;
  Invocation call;
  call.entry = function.entry;
  call.context = createContext(options.threads);
  call.arguments.assign(arguments);
  call.argumentViews = llvm::map_to_vector(arguments, getView);
  call.resultViews.resize(function.results.size());
  if (function.query(&call.context, call.argumentViews.data(),
                     call.resultViews.data(), &call.context.scratchBytes))
    return llvm::createStringError(Twine(call.context.message));

  for (auto [type, view] :
       llvm::zip_equal(function.results, call.resultViews)) {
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
  if (!prepare)
    return bind(main, arguments, options);

  llvm::Expected<Invocation> packing = bind(*prepare, arguments, options);
  if (!packing)
    return packing.takeError();
  if (llvm::Error error = packing->run())
    return error;
  SmallVector<HostTensor> withPanels(arguments);
  llvm::append_range(withPanels, packing->getResults());
  return bind(main, withPanels, options);
}

llvm::Error Invocation::run() {
  if (entry(&context, argumentViews.data(), resultViews.data()))
    return llvm::createStringError(Twine(context.message));
  return llvm::Error::success();
}
