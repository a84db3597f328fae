//===- glu-opt.cpp - mlir-opt with the glu dialect and passes -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/InputHints.h"
#include "glu/Compiler/Registration.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::registerAllPasses();
  mlir::glu::registerPasses();
  mlir::DialectRegistry registry;
  mlir::glu::registerDialects(registry);
  mlir::glu::registerInputHints(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Optimizer for gated linear units\n", registry));
}
