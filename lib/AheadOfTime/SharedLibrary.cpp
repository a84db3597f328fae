//===- SharedLibrary.cpp - Link an object file ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/AheadOfTime/SharedLibrary.h"

#include "glu/Tensor/Errors.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace mlir::glu;

/// The compiler, and the flags that make it link for the right machine.
static Expected<SmallVector<std::string>>
getCompiler(const LinkOptions &options) {
  Triple triple(options.triple), host(sys::getProcessTriple());
  bool needsClang =
      options.compiler.empty() && triple.getArch() != host.getArch();
  std::string name = options.compiler;
  if (name.empty())
    name = needsClang ? "clang" : "cc";
  ErrorOr<std::string> path = sys::findProgramByName(name);
  // Debian keeps the clang of each LLVM off the PATH.
  if (!path && needsClang)
    path = sys::findProgramByName(name, {GLU_LLVM_TOOLS_DIR});
  if (!path)
    return makeError("a C compiler links the shared library, but '{0}' was "
                     "not found; name one with --cc, or use --emit=obj",
                     name);
  SmallVector<std::string> command{*path};
  // Cross libraries lie in folders whose names have no vendor.
  if (needsClang)
    command.append({formatv("--target={0}-{1}", triple.getArchName(),
                            triple.getOSAndEnvironmentName())
                        .str(),
                    "-fuse-ld=lld"});
  return command;
}

Expected<std::unique_ptr<MemoryBuffer>>
mlir::glu::linkSharedLibrary(StringRef object, const LinkOptions &options) {
  Expected<SmallVector<std::string>> compiler = getCompiler(options);
  if (!compiler)
    return compiler.takeError();

  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("glu", folder))
    return makeError("cannot make a temporary folder: {0}", error.message());
  scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });
  std::string input = (folder + "/code.o").str();
  std::string output = (folder + "/code.so").str();
  if (std::error_code error = sys::writeFileWithEncoding(input, object))
    return createFileError(input, error);

  SmallVector<StringRef> command(compiler->begin(), compiler->end());
  command.append({"-shared", "-o", output, input});
  append_range(command, options.archives);
  command.append({"-Wl,--as-needed,--no-undefined,--exclude-libs,ALL", "-lm"});
  std::string reason;
  if (sys::ExecuteAndWait(command.front(), command, /*Env=*/std::nullopt,
                          /*Redirects=*/{}, /*SecondsToWait=*/0,
                          /*MemoryLimit=*/0, &reason))
    return makeError("{0} could not link a shared library for {1}{2}",
                     command.front(), options.triple,
                     reason.empty() ? "" : ": " + reason);
  return errorOrToExpected(MemoryBuffer::getFile(output));
}
