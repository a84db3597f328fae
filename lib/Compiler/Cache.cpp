//===- Cache.cpp - Compiled modules on disk -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An entry is a line with a checksum, a line with the signatures as an MLIR
// attribute, and the object file.

#include "glu/Compiler/Cache.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <link.h>

using namespace mlir;
using namespace mlir::glu;

/// The linker puts this at the start of the library or program.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

/// The ELF notes of the running compiler. One is the linker's hash of all its
/// code. They are read from memory, since an upgrade may replace the file.
static std::string getBuildNotes() {
  const char *image = reinterpret_cast<const char *>(&__ehdr_start);
  ArrayRef segments(
      reinterpret_cast<const ElfW(Phdr) *>(image + __ehdr_start.e_phoff),
      __ehdr_start.e_phnum);
  std::string notes;
  for (const auto &segment : segments)
    if (segment.p_type == PT_NOTE)
      notes.append(image + segment.p_offset, segment.p_filesz);
  return notes;
}

static std::string hash(ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hasher;
  for (StringRef part : parts) {
    hasher.update(llvm::utostr(part.size()) + ":");
    hasher.update(part);
  }
  return llvm::toHex(hasher.final<20>(), /*LowerCase=*/true);
}

static Attribute toAttribute(const Signature &signature) {
  Builder b(signature.type.getContext());
  SmallVector<bool> unread(signature.type.getNumInputs());
  for (unsigned argument : signature.unreadArguments.set_bits())
    unread[argument] = true;
  return b.getArrayAttr({b.getStringAttr(signature.name),
                         TypeAttr::get(signature.type),
                         b.getDenseBoolArrayAttr(unread)});
}

static Signature toSignature(Attribute attribute) {
  auto fields = cast<ArrayAttr>(attribute);
  BitVector unread;
  for (bool isUnread : cast<DenseBoolArrayAttr>(fields[2]).asArrayRef())
    unread.push_back(isUnread);
  return {cast<StringAttr>(fields[0]).str(),
          cast<FunctionType>(cast<TypeAttr>(fields[1]).getValue()), unread};
}

static std::string serialize(const CompiledModule &compiled) {
  Builder b(compiled.functions.front().main.type.getContext());
  SmallVector<Attribute> functions;
  for (const CompiledFunction &function : compiled.functions) {
    SmallVector<Attribute> signatures{toAttribute(function.main)};
    if (function.prepare)
      signatures.push_back(toAttribute(*function.prepare));
    functions.push_back(b.getArrayAttr(signatures));
  }
  std::string contents;
  llvm::raw_string_ostream(contents) << b.getArrayAttr(functions) << '\n'
                                     << compiled.object->getBuffer();
  return contents;
}

/// Readers see the old file or the new one. `llvm::writeToOutput` does the
/// same, but takes over the signals of the process.
static void replaceFile(StringRef path, StringRef contents) {
  int descriptor = -1;
  SmallString<128> temporary;
  if (llvm::sys::fs::createUniqueFile(path + "-%%%%%%%%", descriptor,
                                      temporary))
    return;
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << contents;
  file.close();
  if (file.has_error() || llvm::sys::fs::rename(temporary, path))
    llvm::sys::fs::remove(temporary);
  file.clear_error();
}

CacheEntry::CacheEntry(StringRef directory, StringRef source,
                       const CompileOptions &options, Target target)
    : target(std::move(target)), path(directory) {
  key = hash({getBuildNotes(), LLVM_VERSION_STRING,
              this->target.getFingerprint(), options.getFingerprint(), source});
  // `pruneCache` removes only files with this prefix.
  llvm::sys::path::append(path, "llvmcache-" + key);
}

std::optional<CompiledModule> CacheEntry::load(MLIRContext *context) const {
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [checksum, contents] = (*file)->getBuffer().split('\n');
  if (checksum != hash({key, contents}))
    return std::nullopt;

  auto [header, object] = contents.split('\n');
  auto functions = cast_if_present<ArrayAttr>(parseAttribute(header, context));
  if (!functions)
    return std::nullopt;
  CompiledModule compiled{
      target, {}, llvm::MemoryBuffer::getMemBufferCopy(object)};
  for (ArrayAttr signatures : functions.getAsRange<ArrayAttr>()) {
    CompiledFunction &function = compiled.functions.emplace_back();
    function.main = toSignature(signatures[0]);
    if (signatures.size() > 1)
      function.prepare = toSignature(signatures[1]);
  }
  return compiled;
}

void CacheEntry::store(const CompiledModule &compiled,
                       uint64_t maxBytes) const {
  std::string contents = serialize(compiled);
  StringRef directory = llvm::sys::path::parent_path(path);
  // Whoever can write here can run code in this process.
  if (contents.size() > maxBytes ||
      llvm::sys::fs::create_directories(directory, /*IgnoreExisting=*/true,
                                        llvm::sys::fs::owner_all))
    return;

  replaceFile(path, hash({key, contents}) + "\n" + contents);

  llvm::CachePruningPolicy policy;
  policy.Interval = policy.Expiration = std::chrono::seconds(0);
  policy.MaxSizeBytes = maxBytes;
  llvm::pruneCache(directory, policy);
}
