//===- StoredTensor.cpp - A tensor as a file holds it ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/StoredTensor.h"

#include "glu/Tensor/Errors.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/Support/Format.h"

#include <cmath>

using namespace mlir;
using namespace mlir::glu;
using Kind = Encoding::Kind;

llvm::Error StoredTensor::verify() const {
  // Zeros aside, so that no product of the sizes overflows, in any order.
  int64_t needed = encoding.bytes;
  for (int64_t size : shape)
    if (size < 0 ||
        llvm::MulOverflow(needed, std::max<int64_t>(size, 1), needed))
      return makeError("the shape [{0}] is out of range",
                       llvm::iterator_range(shape));
  if (llvm::is_contained(shape, 0))
    needed = 0;
  if (size_t(needed) == bytes.size())
    return llvm::Error::success();
  return makeError("{0}: {1} of shape [{2}] takes {3} bytes, but there are {4}",
                   size_t(needed) > bytes.size() ? "truncated" : "too long",
                   encoding.getName(), llvm::iterator_range(shape), needed,
                   bytes.size());
}

/// Converts one element. Returns false if `to` cannot hold it.
static bool convertElement(Encoding from, const char *source, Encoding to,
                           char *target) {
  double value = from.load(source);
  if (to.isFloat()) {
    to.store(value, target);
    return !std::isinf(to.load(target)) || std::isinf(value);
  }
  if (from.isFloat() &&
      !(value == std::trunc(value) && value >= -0x1p63 && value < 0x1p64))
    return false;
  if (from.isFloat())
    to.store(value, target);
  else
    to.storeBits(from.loadBits(source), target);
  return to.load(target) == value;
}

namespace {
/// Visits the elements of a stored tensor in row-major order.
class RowMajorReader {
public:
  explicit RowMajorReader(const StoredTensor &tensor)
      : tensor(tensor), element(tensor.bytes.data()),
        indices(tensor.shape.size()) {
    int64_t stride = tensor.encoding.bytes;
    for (int64_t size : tensor.shape)
      columnMajorStrides.push_back(std::exchange(stride, stride * size));
  }

  /// The next element, in this machine's byte order.
  const char *next() {
    const char *current = element;
    advance();
    if (tensor.byteOrder == llvm::endianness::native)
      return current;
    std::reverse_copy(current, current + tensor.encoding.bytes, swapped);
    return swapped;
  }

private:
  void advance() {
    if (!tensor.isColumnMajor) {
      element += tensor.encoding.bytes;
      return;
    }
    for (size_t dim : llvm::reverse(llvm::seq(indices.size()))) {
      if (++indices[dim] < tensor.shape[dim]) {
        element += columnMajorStrides[dim];
        return;
      }
      element -= (std::exchange(indices[dim], 0) - 1) * columnMajorStrides[dim];
    }
  }

  const StoredTensor &tensor;
  const char *element;
  SmallVector<int64_t> indices, columnMajorStrides;
  char swapped[sizeof(uint64_t)];
};
} // namespace

llvm::Expected<HostTensor>
StoredTensor::convert(RankedTensorType type,
                      Buffer::Placement placement) const {
  Type elementType = type.getElementType();
  std::optional<Encoding> to = Encoding::get(elementType);
  if (!to)
    return makeError("tensors of {0} are not supported", elementType);
  if (failed(verifyCompatibleShape(shape, type.getShape())))
    return makeError("the shape [{0}] does not fit {1}",
                     llvm::iterator_range(shape), type);
  if (to->kind == Kind::BFloat && !encoding.isFloat() && encoding.bytes == 2)
    return makeError("{0} could be the values or the bits of bf16; save floats",
                     encoding.getName());
  // Exporters write unsigned integers as signless ones of the same width.
  if (elementType.isSignlessInteger(8 * encoding.bytes) &&
      encoding.kind == Kind::Unsigned)
    to = encoding;

  llvm::Expected<HostTensor> tensor =
      HostTensor::allocate(type.clone(shape), placement);
  if (!tensor)
    return tensor;
  if (*to == encoding && encoding.kind != Kind::Bool && !isColumnMajor &&
      byteOrder == llvm::endianness::native) {
    llvm::copy(bytes, tensor->data());
    return tensor;
  }
  RowMajorReader reader(*this);
  for (size_t index : llvm::seq(bytes.size() / encoding.bytes)) {
    const char *source = reader.next();
    if (!convertElement(encoding, source, *to,
                        tensor->data() + index * to->bytes))
      return makeError("element {0} is {1}, which {2} cannot hold", index,
                       llvm::format("%g", encoding.load(source)), elementType);
  }
  return tensor;
}
