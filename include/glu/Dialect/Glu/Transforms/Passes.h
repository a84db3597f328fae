//===- Passes.h - Passes on the glu dialect -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_PASSES_H
#define GLU_DIALECT_GLU_TRANSFORMS_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::glu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "glu/Dialect/Glu/Transforms/Passes.h.inc"

} // namespace mlir::glu

#endif // GLU_DIALECT_GLU_TRANSFORMS_PASSES_H
