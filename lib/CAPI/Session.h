//===- Session.h - The MLIR context of one call ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CAPI_SESSION_H
#define GLU_LIB_CAPI_SESSION_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::glu {

/// A copy that `gluFreeText` frees.
char *copyText(const std::string &text);

/// Reads a caller's IR, and gathers the diagnostics on it.
class Session {
public:
  /// Sets `*diagnostics`, if that is not null, when it ends.
  Session(StringRef ir, char **diagnostics);
  ~Session();

  /// Has no dialects before `parse`, since registering them takes time.
  MLIRContext *getContext() { return &context; }
  Location getLoc() { return UnknownLoc::get(&context); }

  OwningOpRef<ModuleOp> parse();

private:
  StringRef ir;
  char **diagnostics;
  std::string text;
  llvm::raw_string_ostream stream{text};
  llvm::SourceMgr sources;
  MLIRContext context;
  SourceMgrDiagnosticHandler handler{sources, &context, stream};
};

} // namespace mlir::glu

#endif // GLU_LIB_CAPI_SESSION_H
