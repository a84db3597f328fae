//===- TensorMap.h - What a CUtensorMap holds -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_DRIVER_TENSORMAP_H
#define GLU_TEST_STANDIN_DRIVER_TENSORMAP_H

#include "Fault.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace mlir::glu::standin {

struct TensorMap {
  static constexpr unsigned maxRank = 5;
  static constexpr uint32_t validTag = 0x70616d74;

  /// Sixteen bytes of a box, of which the first `inBounds` lie in the tensor.
  struct Chunk {
    uint32_t shared;
    unsigned inBounds;
    uint64_t global;
  };
  static constexpr unsigned chunkBytes = 16;

  /// The box at `coordinates`, when it is held at `shared`.
  std::vector<Chunk> getChunks(llvm::ArrayRef<int32_t> coordinates,
                               uint32_t shared) const;

  uint32_t tag;
  uint8_t rank, elementBytes;
  /// `chunkBytes` for no swizzle.
  uint8_t swizzleSpan;
  uint64_t address;
  uint64_t sizes[maxRank], byteStrides[maxRank];
  uint16_t box[maxRank];
};
static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_DRIVER_TENSORMAP_H
