//===- Loader.h - Object code in this process -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_LOADER_H
#define GLU_COMPILER_LOADER_H

#include "glu-c/Abi.h"
#include "glu/Compiler/Compile.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace mlir::glu {

struct EntryPoints {
  GluEntry *entry = nullptr;
  GluQuery *query = nullptr;
};

/// A compiled module, linked into this process. Needs no MLIR context.
class LoadedModule {
public:
  /// Emits an error at `loc` if this machine cannot run the code, or if a
  /// function that it calls is missing.
  static FailureOr<LoadedModule> load(const CompiledModule &compiled,
                                      Location loc);

  /// `signature` must be of the compiled module. The pointers are valid while
  /// this object or a copy of it lives.
  EntryPoints lookup(const Signature &signature) const {
    return entryPoints.at(signature.name);
  }

private:
  LoadedModule() = default;

  llvm::Error link(const CompiledModule &compiled);
  llvm::Error resolve(const Signature &signature);

  std::shared_ptr<llvm::orc::LLJIT> jit;
  llvm::StringMap<EntryPoints> entryPoints;
};

} // namespace mlir::glu

#endif // GLU_COMPILER_LOADER_H
