//===- HostTensor.cpp - A tensor in this process's memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/HostTensor.h"

#include "glu/Tensor/Types.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::glu;

static size_t countBytes(RankedTensorType type) {
  size_t bytes = getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    bytes = llvm::SaturatingMultiply(bytes, static_cast<size_t>(size));
  return bytes;
}

llvm::Expected<HostTensor> HostTensor::allocate(RankedTensorType type,
                                                Buffer::Placement placement) {
  size_t bytes = countBytes(type);
  if (std::optional<Buffer> buffer = Buffer::allocate(bytes, placement))
    return HostTensor(type, std::move(*buffer));
  return llvm::createStringError(llvm::formatv(
      "not enough memory for a {0}, which takes {1:N} bytes", type, bytes));
}

llvm::Expected<std::vector<HostTensor>>
HostTensor::allocateAll(ArrayRef<RankedTensorType> types,
                        Buffer::Placement placement) {
  constexpr size_t kAlignment = 64;
  SmallVector<size_t> offsets{0};
  for (RankedTensorType type : types)
    offsets.push_back(llvm::SaturatingAdd(offsets.back(), countBytes(type),
                                          -countBytes(type) % kAlignment));
  std::optional<Buffer> shared;
  if (placement == Buffer::Placement::Fast)
    shared = Buffer::allocate(offsets.back());

  std::vector<HostTensor> tensors;
  for (auto [type, offset] : llvm::zip(types, offsets)) {
    llvm::Expected<HostTensor> tensor =
        shared ? HostTensor(type, shared->slice(offset, countBytes(type)))
               : allocate(type, placement);
    if (!tensor)
      return tensor.takeError();
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}
