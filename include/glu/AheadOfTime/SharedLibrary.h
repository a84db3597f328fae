//===- SharedLibrary.h - Link an object file ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_AHEADOFTIME_SHAREDLIBRARY_H
#define GLU_AHEADOFTIME_SHAREDLIBRARY_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::glu {

struct LinkOptions {
  /// That of the object file.
  std::string triple;
  /// The C compiler that links. If empty, it is `cc` for this machine's
  /// architecture, and `clang` with `lld` for another.
  std::string compiler;
  /// Static libraries that the object needs. Their symbols are not exported.
  std::vector<std::string> archives;
};

/// A shared library that needs only libc, and libm if `object` calls it. The
/// linker's own messages go to standard error.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
linkSharedLibrary(llvm::StringRef object, const LinkOptions &options);

} // namespace mlir::glu

#endif // GLU_AHEADOFTIME_SHAREDLIBRARY_H
