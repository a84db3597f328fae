//===- InputHints.cpp - What to do about a front end's own IR -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/InputHints.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

/// The dialects of a front end, and its way to linalg.
constexpr std::pair<StringLiteral, StringLiteral> kHints[] = {
    {"torch|torch_c", "export with torch_mlir.fx.export_and_import(..., "
                      "output_type=\"linalg-on-tensors\")"},
    {"stablehlo|chlo|vhlo|mhlo",
     "lower with stablehlo-opt --chlo-legalize-to-stablehlo "
     "--stablehlo-legalize-to-linalg, or the same passes in jaxlib"},
    {"onnx", "import the model with torch-mlir and lower it to linalg there"}};

static LogicalResult addHint(Diagnostic &diagnostic) {
  std::string message = diagnostic.str();
  if (!llvm::Regex("unregistered dialect|[Dd]ialect .* (not found|is unknown)")
           .match(message))
    return failure();
  Diagnostic &note = diagnostic.attachNote(
      UnknownLoc::get(diagnostic.getLocation().getContext()));
  note << "the input must be linalg on tensors or glu ops";
  auto isNamed = [&](const auto &hint) {
    return llvm::Regex(("[`'\"!#](" + hint.first + ")[.'\"<]").str())
        .match(message);
  };
  // The error on an op in the generic form does not name its dialect.
  bool namesOne = llvm::any_of(kHints, isNamed);
  for (const auto &hint : kHints)
    if (!namesOne || isNamed(hint))
      note << "\n  from " << hint.first.split('|').first << ": " << hint.second;
  // The tool's own handler prints it.
  return failure();
}

void glu::registerInputHints(DialectRegistry &registry) {
  // The latest handler runs first, and MlirOptMain adds its own just before it
  // parses. Only the loading of a dialect comes later than that.
  registry.addExtension(+[](MLIRContext *context, func::FuncDialect *) {
    context->getDiagEngine().registerHandler(addHint);
  });
}
