//===- TensorMap.cpp - What a CUtensorMap holds ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TensorMap.h"

#include "Driver.h"
#include "Machine/SharedMemory.h"

#include <cstring>

using namespace mlir::glu::standin;

std::vector<TensorMap::Chunk>
TensorMap::getChunks(llvm::ArrayRef<int32_t> coordinates,
                     uint32_t shared) const {
  int64_t firstByte = int64_t(coordinates[0]) * elementBytes;
  checkAlignment(address + firstByte, chunkBytes);
  checkAlignment(shared, 128);
  uint64_t rows = 1;
  for (unsigned axis = 1; axis < rank; ++axis)
    rows *= box[axis];

  std::vector<Chunk> chunks;
  for (uint64_t row = 0; row < rows; ++row) {
    uint64_t start = address, rest = row;
    bool isInside = true;
    for (unsigned axis = 1; axis < rank; rest /= box[axis++]) {
      uint64_t index = int64_t(coordinates[axis]) + rest % box[axis];
      isInside &= index < sizes[axis];
      start += index * byteStrides[axis];
    }
    int64_t rowBytes = isInside ? sizes[0] * elementBytes : 0;
    for (int64_t at = firstByte; at < firstByte + box[0] * elementBytes;
         at += chunkBytes, shared += chunkBytes) {
      unsigned inBounds =
          at < 0 ? 0 : std::clamp<int64_t>(rowBytes - at, 0, chunkBytes);
      chunks.push_back({swizzle(shared, swizzleSpan), inBounds, start + at});
    }
  }
  return chunks;
}

static void checkModelled(bool holds, const char *feature) {
  if (!holds)
    fail(CUDA_ERROR_NOT_SUPPORTED, "{0} is not modelled", feature);
}

static uint8_t getElementBytes(CUtensorMapDataType type) {
  switch (type) {
  case CU_TENSOR_MAP_DATA_TYPE_UINT8:
    return 1;
  case CU_TENSOR_MAP_DATA_TYPE_UINT16:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
  case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16:
    return 2;
  case CU_TENSOR_MAP_DATA_TYPE_UINT32:
  case CU_TENSOR_MAP_DATA_TYPE_INT32:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32:
    return 4;
  case CU_TENSOR_MAP_DATA_TYPE_UINT64:
  case CU_TENSOR_MAP_DATA_TYPE_INT64:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT64:
    return 8;
  default:
    fail(CUDA_ERROR_NOT_SUPPORTED, "this element type is not modelled");
  }
}

static void checkLimits(const TensorMap &map) {
  checkArgument(map.address % 16 == 0, "the tensor must be 16-byte aligned");
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    checkArgument(map.sizes[axis] >= 1 && map.sizes[axis] <= uint64_t(1) << 32,
                  "a size must be from 1 to 2^32");
    if (axis == 0)
      continue;
    uint64_t stride = map.byteStrides[axis];
    checkArgument(stride % 16 == 0 && stride < uint64_t(1) << 40,
                  "a stride must be a multiple of 16 below 2^40");
    checkArgument(stride / map.sizes[axis - 1] >= map.byteStrides[axis - 1],
                  "a stride must span the dimension before it");
  }
  unsigned rowBytes = map.box[0] * map.elementBytes;
  checkArgument(rowBytes % 16 == 0, "a box row must be a multiple of 16 bytes");
  if (map.swizzleSpan == TensorMap::chunkBytes)
    return;
  checkArgument(rowBytes <= map.swizzleSpan, "a box row must fit the swizzle");
  checkModelled(rowBytes == map.swizzleSpan, "a box narrower than its swizzle");
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
    void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
    const cuuint32_t *box, const cuuint32_t *steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  return callInContext([&](Device &device) {
    if (device.chip < 90)
      fail(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need sm_90");
    checkArgument(result && uintptr_t(result) % 64 == 0,
                  "the tensor map must be 64-byte aligned");
    checkArgument(rank >= 1 && rank <= TensorMap::maxRank,
                  "the rank must be from 1 to 5");
    checkArgument(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
                  "the L2 promotion is unknown");
    checkModelled(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, "interleaving");
    checkModelled(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, "this swizzle");
    checkModelled(fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
                  "filling with NaN");

    TensorMap map{};
    map.tag = TensorMap::validTag;
    map.rank = rank;
    map.elementBytes = getElementBytes(type);
    map.swizzleSpan = TensorMap::chunkBytes << swizzle;
    map.address = uintptr_t(address);
    for (unsigned axis = 0; axis < rank; ++axis) {
      checkArgument(box[axis] >= 1 && box[axis] <= 256,
                    "a box size must be from 1 to 256");
      checkArgument(steps[axis] >= 1 && steps[axis] <= 8,
                    "an element stride must be from 1 to 8");
      checkModelled(steps[axis] == 1, "an element stride above 1");
      map.sizes[axis] = sizes[axis];
      map.byteStrides[axis] = axis ? strides[axis - 1] : map.elementBytes;
      map.box[axis] = box[axis];
    }
    checkLimits(map);
    *result = {};
    std::memcpy(result, &map, sizeof(map));
  });
}
