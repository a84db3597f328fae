//===- Buffer.h - Memory for tensors and scratch --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNTIME_BUFFER_H
#define GLU_RUNTIME_BUFFER_H

#include <cstddef>
#include <memory>
#include <optional>

namespace mlir::glu {

/// Zeroed pages straight from the operating system.
class Buffer {
public:
  enum class Placement {
    /// Page-aligned; on huge pages if large, which streams a fifth faster.
    Fast,
    /// Ends at a page that faults, so that tests see an access past the end.
    /// As aligned as its size is.
    Guarded,
  };

  /// Returns nothing if there is not that much memory.
  static std::optional<Buffer> allocate(size_t bytes,
                                        Placement placement = Placement::Fast);

  Buffer() = default;

  char *data() const { return start; }
  size_t size() const { return bytes; }

  /// A part, which keeps the whole alive.
  Buffer slice(size_t offset, size_t length) const {
    Buffer part = *this;
    part.start += offset;
    part.bytes = length;
    return part;
  }

private:
  std::shared_ptr<void> mapping;
  char *start = nullptr;
  size_t bytes = 0;
};

} // namespace mlir::glu

#endif // GLU_RUNTIME_BUFFER_H
