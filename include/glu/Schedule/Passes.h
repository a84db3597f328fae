//===- Passes.h - Passes that decide how blocks run -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_PASSES_H
#define GLU_SCHEDULE_PASSES_H

#include "glu/Schedule/Activations.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::glu {

/// `--glu-pack` adds this to a function's name to name its prepare function.
inline constexpr StringLiteral kPrepareSuffix = "_prepare";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "glu/Schedule/Passes.h.inc"

} // namespace mlir::glu

#endif // GLU_SCHEDULE_PASSES_H
