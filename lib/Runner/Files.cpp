//===- Files.cpp - Input and output files of the tools --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Files.h"

#include "glu/Tensor/Errors.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace mlir::glu;
namespace fs = llvm::sys::fs;

Expected<std::unique_ptr<MemoryBuffer>> mlir::glu::readFile(StringRef path) {
  // A device may have no end.
  if (fs::get_file_type(path) == fs::file_type::character_file)
    return makeError("a device, not a file");
  return errorOrToExpected(MemoryBuffer::getFile(path));
}

OutputFiles::~OutputFiles() {
  for (File &file : files) {
    if (file.stream) {
      file.stream->flush();
      file.stream->clear_error();
    }
    if (file.temporary)
      consumeError(file.temporary->discard());
  }
}

Expected<raw_ostream *> OutputFiles::add(StringRef path) {
  // A rename would replace a link, instead of the file that it points to.
  SmallString<128> target;
  if (fs::real_path(path, target)) {
    target = path;
    sys::path::remove_dots(target);
  }
  if (fs::exists(target) && !fs::is_regular_file(target)) {
    std::error_code error;
    File &file = files.emplace_back();
    file.path = path;
    file.stream.emplace(path, error);
    if (error)
      return createFileError(path, error);
    return &*file.stream;
  }

  if (any_of(files, [&](const File &file) { return file.path == target; }))
    return createFileError(path, makeError("named as an output twice"));
  Expected<fs::TempFile> temporary =
      fs::TempFile::create(target + ".%%%%%%.tmp");
  if (!temporary)
    return createFileError(path, temporary.takeError());
  File &file = files.emplace_back();
  file.path = target.str();
  file.temporary = std::move(*temporary);
  return &file.stream.emplace(file.temporary->FD, /*shouldClose=*/false);
}

Error OutputFiles::commit() {
  for (File &file : files) {
    file.stream->flush();
    if (file.stream->has_error())
      return createFileError(file.path, file.stream->error());
  }
  for (File &file : files) {
    if (!file.temporary)
      continue;
    Error error = file.temporary->keep(file.path);
    file.temporary.reset();
    if (error)
      return createFileError(file.path, std::move(error));
  }
  return Error::success();
}
