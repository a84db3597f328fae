//===- Sizes.h - Where dynamic sizes come from ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SIZES_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SIZES_H

#include "mlir/IR/Builders.h"

namespace mlir::glu {

class Dataflow;

/// Whether every size of `tensor` can be told without computing the tensor.
bool hasKnownSizes(Dataflow &flow, Value tensor);

/// Whether a dimension of `tensor` provably has the other size.
bool isSameSize(Dataflow &flow, Value tensor, int64_t dim, OpFoldResult size);
bool isSameSize(Dataflow &flow, Value tensor, int64_t dim, Value other,
                int64_t otherDim);

/// The product of some dimensions of `tensor`, from the values that gave it its
/// shape.
Value buildSize(ImplicitLocOpBuilder &b, Dataflow &flow, Value tensor,
                ArrayRef<int64_t> dims);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SIZES_H
