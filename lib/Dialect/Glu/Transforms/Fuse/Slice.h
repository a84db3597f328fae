//===- Slice.h - Ops that take evenly spaced elements ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H

#include "mlir/IR/OpDefinition.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::glu {

class Dataflow;

/// Each list has an item for each dimension of the source.
struct Slice {
  OpOperand *source;
  /// `ShapedType::kDynamic` where unknown.
  SmallVector<int64_t> offsets, strides;
  SmallVector<OpFoldResult> sizes;
  /// The dimensions that the result lacks.
  llvm::SmallBitVector dropped;
};

/// Matches `tensor.extract_slice`, and a gather at evenly spaced constant
/// indices, which is how a strided slice comes out of TOSA.
std::optional<Slice> matchSlice(Dataflow &flow, Operation *op);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SLICE_H
