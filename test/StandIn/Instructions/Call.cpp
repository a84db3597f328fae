//===- Call.cpp - Failed assertions ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include <cstring>

namespace mlir::glu::standin {

template <typename T>
static T readArgument(Warp &w, Row address) {
  T value;
  std::memcpy(&value,
              w.access({Space::Local, w[address][w.currentLane]}, sizeof(T),
                       /*writes=*/false),
              sizeof(T));
  return value;
}

static std::string readString(Warp &w, Row argument) {
  std::string text;
  for (auto at = readArgument<uint64_t>(w, argument);; ++at) {
    char next = *w.access(w.resolve(Space::Generic, at), 1, /*writes=*/false);
    if (!next)
      return text;
    text += next;
  }
}

/// `__assertfail(message, file, line, function, size of a character)`.
Action decodeCall(Statement &s) {
  if (s.name != "call")
    return nullptr;
  s.take("uni");
  return [arguments = s.rows(1, 5)](Warp &w, Mask) {
    fail(CUDA_ERROR_ASSERT, "{0}:{1}: Assertion `{2}` failed.",
         readString(w, arguments[1]), readArgument<uint32_t>(w, arguments[2]),
         readString(w, arguments[0]));
  };
}

} // namespace mlir::glu::standin
