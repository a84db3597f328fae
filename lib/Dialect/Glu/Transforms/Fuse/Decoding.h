//===- Decoding.h - How a program computes a weight from codes ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DECODING_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DECODING_H

#include "Formula.h"
#include "Stage.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"

namespace mlir::glu {

/// A quantized weight as found in the program.
struct Decoding {
  QuantizationAttr quantization;
  int64_t batch, units, features;
  /// Its positions count the units that are used, and bytes for features.
  std::unique_ptr<Formula> formula;
  /// Values of the formula: the byte, then each factor.
  SmallVector<Value> operands;
};

/// A decoding, or what kept it from being one. With neither, the weight does
/// not come from codes.
struct DecodingFinding {
  std::optional<Decoding> decoding;
  std::optional<Obstacle> obstacle;
};

/// Only reads. `matrix` is the view of a weight. With `lookup`, its codes and
/// factors must be gathered, and the decoding is that of their stacks.
DecodingFinding matchDecoding(Dataflow &flow, const View &matrix,
                              Lookup *lookup = nullptr);

/// The tensors of the codes and of each factor. Each has one dimension for the
/// batch, if there is one, and one each for units and features. All are in one
/// order.
SmallVector<View> buildOperands(ImplicitLocOpBuilder &b,
                                const Decoding &decoding);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DECODING_H
