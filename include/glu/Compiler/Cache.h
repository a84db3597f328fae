//===- Cache.h - Compiled modules on disk ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_CACHE_H
#define GLU_COMPILER_CACHE_H

#include "glu/Compiler/Compile.h"
#include "llvm/ADT/SmallString.h"

namespace mlir::glu {

/// The file that holds one compiled module, in a directory that any number of
/// processes share. The cache only saves time, so no failure of it is an error.
class CacheEntry {
public:
  /// The entry for `source`, as this build of the compiler compiles it with
  /// `options`. `target` is the one that they name.
  CacheEntry(StringRef directory, StringRef source,
             const CompileOptions &options, Target target);

  /// Nothing if the file is missing or damaged. Needs no dialects.
  std::optional<CompiledModule> load(MLIRContext *context) const;

  /// Then removes the entries that were read longest ago, until the directory
  /// holds at most `maxBytes`.
  void store(const CompiledModule &compiled, uint64_t maxBytes) const;

private:
  Target target;
  std::string key;
  SmallString<128> path;
};

} // namespace mlir::glu

#endif // GLU_COMPILER_CACHE_H
