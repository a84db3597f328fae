//===- CHeader.h - The C header of compiled functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_AHEADOFTIME_CHEADER_H
#define GLU_AHEADOFTIME_CHEADER_H

#include "glu/Compiler/Compile.h"
#include "llvm/Support/Error.h"

namespace mlir::glu {

/// `text` with an underscore for each character that a C identifier cannot
/// have. It may start with a digit, so it needs a prefix.
std::string toIdentifierTail(StringRef text);

/// Writes a header for C99 and C++ that includes only the standard library. It
/// declares the entry points of `functions` and defines typed calls of them.
/// Their names must fit an identifier; `source` must have functions of those
/// names, and lends the names of their arguments.
llvm::Error writeCHeader(ModuleOp source, ArrayRef<CompiledFunction> functions,
                         StringRef target, raw_ostream &os);

} // namespace mlir::glu

#endif // GLU_AHEADOFTIME_CHEADER_H
