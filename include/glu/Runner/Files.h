//===- Files.h - Input and output files of the tools ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_FILES_H
#define GLU_RUNNER_FILES_H

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <list>

namespace mlir::glu {

/// Maps a file, or reads a pipe. The error does not repeat the path.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path);

/// Files that appear together and whole, or not at all. Until `commit`, what
/// was at their paths stays as it is.
class OutputFiles {
public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  ~OutputFiles();

  /// The stream lives as long as this object. A device or a pipe is written
  /// directly.
  llvm::Expected<llvm::raw_ostream *> add(llvm::StringRef path);
  llvm::Error commit();

private:
  struct File {
    std::string path;
    std::optional<llvm::sys::fs::TempFile> temporary;
    std::optional<llvm::raw_fd_ostream> stream;
  };

  std::list<File> files;
};

} // namespace mlir::glu

#endif // GLU_RUNNER_FILES_H
