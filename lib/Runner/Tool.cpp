//===- Tool.cpp - What the command-line tools share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Tool.h"

#include "glu/Compiler/InputHints.h"
#include "glu/Compiler/Registration.h"
#include "glu/Runner/Files.h"
#include "mlir/IR/Remarks.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using llvm::Error;

namespace {
struct Diagnosed : llvm::ErrorInfo<Diagnosed> {
  static inline char ID; // NOLINT(readability-identifier-naming)
  void log(raw_ostream &) const override {}
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }
};
} // namespace

Error glu::makeDiagnosedError() { return llvm::make_error<Diagnosed>(); }

Error glu::withModule(StringRef path, bool printRemarks,
                      function_ref<Error(ModuleOp)> job) {
  auto source = path == "-"
                    ? llvm::errorOrToExpected(llvm::MemoryBuffer::getSTDIN())
                    : readFile(path);
  if (!source)
    return llvm::createFileError(path, source.takeError());
  // Shared, so that the resources of a bytecode file are used where they lie.
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*source), SMLoc());

  DialectRegistry registry;
  registerDialects(registry);
  registerInputHints(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler handler(*sources, &context);
  remark::RemarkCategories categories;
  categories.passed = categories.missed = "glu.*";
  if (printRemarks &&
      failed(remark::enableOptimizationRemarks(
          context, /*streamer=*/nullptr,
          std::make_unique<remark::RemarkEmittingPolicyAll>(), categories,
          /*printAsEmitRemarks=*/true)))
    return makeDiagnosedError();

  auto module = parseSourceFile<ModuleOp>(sources, &context);
  return module ? job(*module) : makeDiagnosedError();
}

int glu::finishTool(Error error) {
  if (!error)
    return EXIT_SUCCESS;
  llvm::handleAllErrors(
      std::move(error), [](const Diagnosed &) {},
      [](const llvm::ErrorInfoBase &info) {
        llvm::WithColor::error() << info.message() << '\n';
      });
  return EXIT_FAILURE;
}
