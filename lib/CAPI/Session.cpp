//===- Session.cpp - The MLIR context of one call -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "glu-c/Compiler.h"
#include "glu/Compiler/InputHints.h"
#include "glu/Compiler/Registration.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/MemAlloc.h"

using namespace mlir;
using namespace mlir::glu;

/// Bytecode must be as aligned as the resources in it.
constexpr llvm::Align kSourceAlignment = llvm::Align::Constant<4096>();

char *glu::copyText(const std::string &text) {
  auto *copy = static_cast<char *>(llvm::safe_malloc(text.size() + 1));
  std::copy_n(text.c_str(), text.size() + 1, copy);
  return copy;
}

void gluFreeText(char *text) { std::free(text); }

Session::Session(StringRef ir, char **diagnostics)
    : ir(ir), diagnostics(diagnostics) {
  context.printOpOnDiagnostic(false);
}

Session::~Session() {
  if (diagnostics)
    *diagnostics = text.empty() ? nullptr : copyText(text);
}

OwningOpRef<ModuleOp> Session::parse() {
  DialectRegistry registry;
  registerDialects(registry);
  registerInputHints(registry);
  context.appendDialectRegistry(registry);

  // The parser needs a null character at the end.
  auto source = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      ir.size(), "<input>", kSourceAlignment);
  if (!source) {
    emitError(getLoc(), "not enough memory for a copy of the input");
    return nullptr;
  }
  llvm::copy(ir, source->getBufferStart());
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  return parseSourceFile<ModuleOp>(sources, &context);
}
