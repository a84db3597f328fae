//===- host.cpp - A compiler that uses glu's passes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/Registration.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Dialect/Glu/Transforms/Transforms.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace {
/// This host has its own matmuls. It takes the blocks back as linalg, in one
/// form whatever the front end wrote.
struct LowerPass : PassWrapper<LowerPass, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerPass)

  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    glu::populateDecomposeBlockPatterns(patterns);
    glu::populateDecomposeActivationPatterns(patterns);
    if (failed(applyPatternsGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  glu::registerDialects(registry);
  MLIRContext context(registry);
  context.loadAllAvailableDialects();

  auto module = parseSourceFile<ModuleOp>(argc > 1 ? argv[1] : "-", &context);
  if (!module)
    return 1;

  PassManager passes(&context);
  passes.addPass(glu::createGluFusePass());
  passes.nestAny().addPass(std::make_unique<LowerPass>());
  passes.addPass(createCSEPass());
  if (failed(passes.run(*module)))
    return 1;
  module->print(llvm::outs());
}
