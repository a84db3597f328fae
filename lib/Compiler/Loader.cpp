//===- Loader.cpp - Object code in this process ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Loader.h"

#include "glu/Compiler/ObjectCode.h"
#include "glu/Conversion/Passes.h"
#include "glu/Runtime/CudaLaunch.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
using namespace mlir::glu;

llvm::Error LoadedModule::resolve(const Signature &signature) {
  StringRef name = signature.name;
  llvm::orc::ExecutorAddr entry, query;
  if (llvm::Error error = jit->lookup(getEntrySymbol(name)).moveInto(entry))
    return error;
  if (llvm::Error error = jit->lookup(getQuerySymbol(name)).moveInto(query))
    return error;
  entryPoints[name] = {entry.toPtr<GluEntry>(), query.toPtr<GluQuery>()};
  return llvm::Error::success();
}

static llvm::Error defineRuntime(llvm::orc::LLJIT &jit) {
  using Symbol = llvm::orc::ExecutorSymbolDef;
  return jit.getMainJITDylib().define(llvm::orc::absoluteSymbols(
      {{jit.mangleAndIntern("gluCudaLaunch"), Symbol::fromPtr(gluCudaLaunch)},
       {jit.mangleAndIntern("gluCudaDescribeMatrix"),
        Symbol::fromPtr(gluCudaDescribeMatrix)},
       {jit.mangleAndIntern("gluCudaFindConstant"),
        Symbol::fromPtr(gluCudaFindConstant)}}));
}

llvm::Error LoadedModule::link(const CompiledModule &compiled) {
  // Code from a cache is loaded without anything having been compiled.
  initializeBackEnds();

  if (llvm::Error error = llvm::orc::LLJITBuilder().create().moveInto(jit))
    return error;
  if (llvm::Error error = defineRuntime(*jit))
    return error;
  if (llvm::Error error = jit->addObjectFile(
          llvm::MemoryBuffer::getMemBufferCopy(compiled.object->getBuffer())))
    return error;
  for (const CompiledFunction &function : compiled.functions) {
    if (llvm::Error error = resolve(function.main))
      return error;
    if (function.prepare)
      if (llvm::Error error = resolve(*function.prepare))
        return error;
  }
  return llvm::Error::success();
}

FailureOr<LoadedModule> LoadedModule::load(const CompiledModule &compiled,
                                           Location loc) {
  if (failed(compiled.target.getHost().verifyRunsHere(loc)))
    return failure();
  LoadedModule loaded;
  if (llvm::Error error = loaded.link(compiled))
    return emitError(loc) << toString(std::move(error));
  return loaded;
}
