//===- Tool.h - What the command-line tools share -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_TOOL_H
#define GLU_RUNNER_TOOL_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace mlir::glu {

/// A failure that a diagnostic has already explained.
llvm::Error makeDiagnosedError();

/// Parses the text or bytecode at `path`, or on standard input for `-`, and
/// calls `job`. Meanwhile diagnostics go to standard error, and so do the
/// remarks of glu's passes if they are asked for.
llvm::Error withModule(StringRef path, bool printRemarks,
                       function_ref<llvm::Error(ModuleOp)> job);

/// Prints `error` if there is one, and returns the status for `main`.
int finishTool(llvm::Error error);

} // namespace mlir::glu

#endif // GLU_RUNNER_TOOL_H
