//===- Passes.h - Passes from glu towards machine code --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_CONVERSION_PASSES_H
#define GLU_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::gpu {
class GPUModuleOp;
} // namespace mlir::gpu

namespace mlir::glu {

/// The symbols that `--glu-lower-to-context` gives a public function.
inline std::string getEntrySymbol(StringRef function) {
  return ("glu_" + function).str();
}
inline std::string getQuerySymbol(StringRef function) {
  return getEntrySymbol(function) + "_query";
}

/// The PTX that `--glu-embed-ptx` has put in `module`.
StringRef getEmbeddedPtx(ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "glu/Conversion/Passes.h.inc"

} // namespace mlir::glu

#endif // GLU_CONVERSION_PASSES_H
