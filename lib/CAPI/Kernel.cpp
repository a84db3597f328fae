//===- Kernel.cpp - Compile and load a function ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "glu-c/Compiler.h"
#include "glu/Compiler/Cache.h"
#include "glu/Compiler/Loader.h"
#include "glu/Runner/Arguments.h"
#include "glu/Tensor/Encoding.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::glu;

constexpr uint64_t kDefaultCacheBytes = uint64_t(1) << 30;

static GluElementKind getKind(Encoding encoding) {
  switch (encoding.kind) {
  case Encoding::Kind::Bool:
    return GLU_BOOL;
  case Encoding::Kind::Signed:
  case Encoding::Kind::Unsigned:
    return GLU_INTEGER;
  case Encoding::Kind::Float:
    return GLU_FLOAT;
  case Encoding::Kind::BFloat:
    return GLU_BFLOAT;
  }
  llvm_unreachable("unknown kind of element");
}

/// `findEntry` has refused the types that this cannot describe.
static GluParameter describe(Type type) {
  Encoding encoding = *Encoding::get(getElementTypeOrSelf(type));
  auto shaped = dyn_cast<ShapedType>(type);
  GluParameter parameter{};
  parameter.kind = getKind(encoding);
  parameter.elementBytes = encoding.bytes;
  parameter.isScalar = !shaped;
  if (shaped)
    for (int64_t size : shaped.getShape())
      parameter.sizes[parameter.rank++] =
          ShapedType::isDynamic(size) ? int64_t(GLU_DYNAMIC_SIZE) : size;
  return parameter;
}

namespace {
/// A `GluFunction` and the arrays that it points to.
class OwningFunction {
public:
  OwningFunction(const Signature &signature, const LoadedModule &code,
                 Device device)
      : arguments(llvm::map_to_vector<0>(signature.type.getInputs(), describe)),
        results(llvm::map_to_vector<0>(signature.type.getResults(), describe)) {
    for (unsigned argument : signature.unreadArguments.set_bits())
      arguments[argument].isUnread = true;
    EntryPoints pointers = code.lookup(signature);
    function.query = pointers.query;
    function.entry = pointers.entry;
    function.device = device == Device::Cuda ? GLU_CUDA : GLU_CPU;
    function.argumentCount = arguments.size();
    function.resultCount = results.size();
    function.arguments = arguments.data();
    function.results = results.data();
  }
  OwningFunction(const OwningFunction &) = delete;

  const GluFunction *get() const { return &function; }

private:
  SmallVector<GluParameter, 0> arguments, results;
  GluFunction function;
};
} // namespace

struct GluKernel {
  GluKernel(const CompiledFunction &function, const LoadedModule &code,
            Device device, bool wasCached)
      : code(code), main(function.main, code, device), wasCached(wasCached) {
    if (function.prepare)
      prepare.emplace(*function.prepare, code, device);
  }

  LoadedModule code;
  OwningFunction main;
  std::optional<OwningFunction> prepare;
  bool wasCached;
};

/// An empty `options.entry` stands for the function that `findEntry` picks.
static FailureOr<CompiledModule> parseAndCompile(Session &session,
                                                 CompileOptions options) {
  OwningOpRef<ModuleOp> module = session.parse();
  if (!module)
    return failure();
  llvm::Expected<func::FuncOp> entry = findEntry(*module, options.entry);
  if (!entry)
    return emitError(session.getLoc(), toString(entry.takeError()));
  options.entry = entry->getName();
  return compile(*module, options);
}

static GluKernel *createKernel(const CompiledModule &compiled, Location loc,
                               bool wasCached) {
  FailureOr<LoadedModule> code = LoadedModule::load(compiled, loc);
  if (failed(code))
    return nullptr;
  return new GluKernel(compiled.functions.front(), *code,
                       compiled.target.getDevice(), wasCached);
}

GluKernel *gluCompile(const char *ir, size_t size,
                      const GluCompileOptions *given, char **diagnostics) {
  GluCompileOptions request = given ? *given : GluCompileOptions{};
  CompileOptions options;
  options.entry = StringRef(request.entry);
  if (request.target)
    options.target = request.target;
  options.prepareWeights = request.prepareWeights;
  if (request.activations == GLU_ACTIVATIONS_INT8)
    options.activations = Activations::Int8;

  StringRef source(ir, size);
  Session session(source, diagnostics);
  Location loc = session.getLoc();
  FailureOr<Target> target = Target::lookup(options.target, loc);
  if (failed(target))
    return nullptr;

  std::optional<CacheEntry> cache;
  if (!StringRef(request.cacheDirectory).empty()) {
    cache.emplace(request.cacheDirectory, source, options, *target);
    if (auto compiled = cache->load(session.getContext()))
      return createKernel(*compiled, loc, /*wasCached=*/true);
  }

  FailureOr<CompiledModule> compiled = parseAndCompile(session, options);
  if (failed(compiled))
    return nullptr;
  GluKernel *kernel = createKernel(*compiled, loc, /*wasCached=*/false);
  if (kernel && cache)
    cache->store(*compiled,
                 request.cacheBytes ? request.cacheBytes : kDefaultCacheBytes);
  return kernel;
}

void gluDestroyKernel(GluKernel *kernel) { delete kernel; }

bool gluWasCached(const GluKernel *kernel) { return kernel->wasCached; }

const GluFunction *gluGetFunction(const GluKernel *kernel) {
  return kernel->main.get();
}

const GluFunction *gluGetPrepareFunction(const GluKernel *kernel) {
  return kernel->prepare ? kernel->prepare->get() : nullptr;
}

const char *gluGetVersion() { return GLU_VERSION; }
