//===- Values.h - Random tensors and their comparison ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_VALUES_H
#define GLU_TENSOR_VALUES_H

#include "glu/Tensor/HostTensor.h"

namespace mlir::glu {

// The element types of these functions' tensors must have an `Encoding`.

/// Fills floats with bell-shaped values around zero. Integers are 0 or 1, which
/// also serve as indices and masks. A seed gives the same values everywhere.
void fillRandom(const HostTensor &tensor, uint64_t seed, double deviation);

/// How far a tensor is from its reference.
struct Difference {
  /// The largest difference over the largest finite magnitude in the reference.
  /// Infinite if integers differ, or if the two disagree on a NaN or infinity.
  double error = 0;
  /// Where they differ most, in row-major order, and the values there.
  int64_t index = 0;
  double value = 0, reference = 0;
  /// How many elements of the reference are finite.
  int64_t finiteCount = 0;
};

/// Compares tensors of one shape. The reference may have a wider float type;
/// where it overflows that of `tensor`, an infinity is right.
Difference compare(const HostTensor &tensor, const HostTensor &reference);

} // namespace mlir::glu

#endif // GLU_TENSOR_VALUES_H
