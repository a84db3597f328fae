//===- Reshaper.h - Between views and the tensors that glu ops take -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_RESHAPER_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_RESHAPER_H

#include "View.h"
#include "mlir/IR/Builders.h"

namespace mlir::glu {

/// Builds ops that only move the elements of tensors.
class Reshaper {
public:
  Reshaper(ImplicitLocOpBuilder &b, Dataflow &flow) : b(b), flow(flow) {}

  /// An attribute exactly if the type of `tensor` has those sizes.
  OpFoldResult getSize(Value tensor, ArrayRef<int64_t> dims);

  /// The tensor of `view` with one dimension for each axis of `order`.
  Value flatten(const View &view, ArrayRef<Axis> order);
  /// The reverse, with the shape of `result`.
  Value unflatten(Value flat, ArrayRef<Axis> order, const View &result);

  Value slice(Value tensor, int64_t dim, Window window);
  /// `tensor` with each index of its first dimension `times` in a row.
  Value repeatRows(Value tensor, OpFoldResult times);

private:
  Value transpose(Value tensor, ArrayRef<int64_t> permutation);
  Value expand(Value flat, ArrayRef<Axis> axes, ArrayRef<OpFoldResult> sizes);

  ImplicitLocOpBuilder &b;
  Dataflow &flow;
};

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_RESHAPER_H
