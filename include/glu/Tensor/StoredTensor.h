//===- StoredTensor.h - A tensor as a file holds it -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_STOREDTENSOR_H
#define GLU_TENSOR_STOREDTENSOR_H

#include "glu/Tensor/Encoding.h"
#include "glu/Tensor/HostTensor.h"

namespace mlir::glu {

/// Elements in a buffer that the caller keeps alive.
struct StoredTensor {
  Encoding encoding;
  SmallVector<int64_t> shape;
  StringRef bytes;
  llvm::endianness byteOrder = llvm::endianness::little;
  bool isColumnMajor = false;

  /// Checks that the shape is valid and that `bytes` holds just its elements.
  llvm::Error verify() const;

  /// Copies a verified tensor into one of `type`, whose dynamic sizes it fills
  /// in. Floats are rounded. It is an error if the shapes disagree, if a finite
  /// value overflows, or if an integer type cannot hold a value exactly.
  llvm::Expected<HostTensor> convert(RankedTensorType type,
                                     Buffer::Placement placement) const;
};

} // namespace mlir::glu

#endif // GLU_TENSOR_STOREDTENSOR_H
