//===- Compile.cpp - From a module to object code -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Compile.h"

#include "glu/Compiler/ObjectCode.h"
#include "glu/Schedule/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

std::string CompileOptions::getFingerprint() const {
  // Does not compile once an option is added that is missing here.
  const auto &[function, machine, prepares, compacts, rounding, isPlain] =
      *this;
  return llvm::formatv("{0} {1} {2} {3} {4} {5}", prepares, compacts, isPlain,
                       llvm::to_underlying(rounding), machine, function);
}

/// The names of the functions that `entry` selects. Makes all else private.
static FailureOr<SmallVector<StringRef>> selectFunctions(ModuleOp module,
                                                         StringRef entry) {
  SmallVector<StringRef> names;
  for (auto symbol : module.getOps<SymbolOpInterface>()) {
    bool isSelected =
        isa<func::FuncOp>(*symbol) && !symbol.isDeclaration() &&
        (entry.empty() ? symbol.isPublic() : symbol.getName() == entry);
    symbol.setVisibility(isSelected ? SymbolTable::Visibility::Public
                                    : SymbolTable::Visibility::Private);
    if (isSelected)
      names.push_back(symbol.getName());
  }
  if (!names.empty())
    return names;
  if (entry.empty())
    return emitError(module.getLoc()) << "there is no public function";
  return emitError(module.getLoc()) << "there is no function @" << entry;
}

static Signature getSignature(func::FuncOp function) {
  // Packing leaves the views of the original weights behind.
  IRRewriter rewriter(function);
  (void)runRegionDCE(rewriter, function->getRegions());
  BitVector unread(function.getNumArguments());
  for (BlockArgument argument : function.getArguments())
    unread[argument.getArgNumber()] = argument.use_empty();
  return {function.getName().str(), function.getFunctionType(), unread};
}

static SmallVector<CompiledFunction, 1> describe(ModuleOp module,
                                                 ArrayRef<StringRef> names) {
  SymbolTable symbols(module);
  SmallVector<CompiledFunction, 1> functions;
  for (StringRef name : names) {
    CompiledFunction &function = functions.emplace_back();
    function.main = getSignature(symbols.lookup<func::FuncOp>(name));
    std::string prepareName = (name + kPrepareSuffix).str();
    auto prepare = symbols.lookup<func::FuncOp>(prepareName);
    if (prepare && prepare.isPublic() &&
        !llvm::is_contained(names, prepareName))
      function.prepare = getSignature(prepare);
  }
  return functions;
}

FailureOr<LoweredModule> glu::lower(ModuleOp source,
                                    const CompileOptions &options) {
  FailureOr<Target> target = Target::lookup(options.target, source.getLoc());
  if (failed(target))
    return failure();
  OwningOpRef<ModuleOp> module = source.clone();
  auto names = selectFunctions(*module, options.entry);
  if (failed(names))
    return failure();

  auto run = [&](auto buildPipeline) {
    PassManager passes(source.getContext());
    // The translation to LLVM verifies the end result.
    passes.enableVerifier(false);
    std::invoke(buildPipeline, *target, passes, options);
    return passes.run(*module);
  };
  if (failed(run(&Target::buildTensorPipeline)))
    return failure();
  SmallVector<CompiledFunction, 1> functions = describe(*module, *names);
  if (failed(run(&Target::buildLoweringPipeline)))
    return failure();
  return LoweredModule{std::move(*target), std::move(functions),
                       std::move(module)};
}

FailureOr<CompiledModule> glu::compile(ModuleOp module,
                                       const CompileOptions &options) {
  FailureOr<LoweredModule> lowered = lower(module, options);
  if (failed(lowered))
    return failure();
  std::unique_ptr<llvm::MemoryBuffer> object =
      emitObject(*lowered->module, lowered->target.getHost());
  if (!object)
    return failure();
  return CompiledModule{std::move(lowered->target),
                        std::move(lowered->functions), std::move(object)};
}
