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

llvm::Expected<HostTensor> HostTensor::allocate(RankedTensorType type,
                                                Buffer::Placement placement) {
  size_t bytes = getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    bytes = llvm::SaturatingMultiply(bytes, static_cast<size_t>(size));
  if (std::optional<Buffer> buffer = Buffer::allocate(bytes, placement))
    return HostTensor(type, std::move(*buffer));
  return llvm::createStringError(llvm::formatv(
      "not enough memory for a {0}, which takes {1:N} bytes", type, bytes));
}
