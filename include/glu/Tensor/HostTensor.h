//===- HostTensor.h - A tensor in this process's memory -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_HOSTTENSOR_H
#define GLU_TENSOR_HOSTTENSOR_H

#include "glu/Runtime/Buffer.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/Support/Error.h"

namespace mlir::glu {

/// A dense row-major tensor of static shape. Copies share their elements.
class HostTensor {
public:
  /// A tensor of zeros, or an error that says how much memory was lacking.
  static llvm::Expected<HostTensor>
  allocate(RankedTensorType type,
           Buffer::Placement placement = Buffer::Placement::Fast);

  /// The same for several tensors. Unless each needs its guard, they share
  /// their memory, which lets small ones lie on huge pages too.
  static llvm::Expected<std::vector<HostTensor>>
  allocateAll(ArrayRef<RankedTensorType> types, Buffer::Placement placement);

  RankedTensorType getType() const { return type; }
  char *data() const { return buffer.data(); }
  size_t getSizeInBytes() const { return buffer.size(); }

private:
  HostTensor(RankedTensorType type, Buffer buffer)
      : type(type), buffer(std::move(buffer)) {}

  RankedTensorType type;
  Buffer buffer;
};

} // namespace mlir::glu

#endif // GLU_TENSOR_HOSTTENSOR_H
