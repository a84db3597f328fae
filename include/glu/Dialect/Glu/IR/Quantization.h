//===- Quantization.h - The meaning of quantized weights ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_QUANTIZATION_H
#define GLU_DIALECT_GLU_IR_QUANTIZATION_H

#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "mlir/IR/Builders.h"

namespace mlir::glu {

/// Panels hold each unit's codes in packets, and a packet in words of four
/// bytes. Four neighbouring codes, a quad, lie at the same place in the four.
constexpr int64_t kPacketFeatures = 32, kQuadFeatures = 4;

/// Some of the bits of all codes of a packet. They fill `width` words.
struct BitPlane {
  int64_t width, firstBit;

  /// Where the plane has a quad: the word of the packet, and the bit of a byte.
  template <typename T>
  T getWord(T quad) const {
    return quad / (8 / width) + firstBit;
  }
  template <typename T>
  T getShift(T quad) const {
    return quad % (8 / width) * width;
  }
};

/// The planes that hold `bits`, from the lowest bits up.
SmallVector<BitPlane, 2> getBitPlanes(int64_t bits);

/// What applies to one group of codes, in f32: a weight is
/// `(number - zero) * scale + offset`. Each is null if there is none.
struct GroupTerms {
  Value zero, scale, offset;

  /// Combines a scalar, or a vector, of each factor of `quantization`. Leaves
  /// out its constant zero.
  GroupTerms(ImplicitLocOpBuilder &b, QuantizationAttr quantization,
             ValueRange factors);
};

/// The weight that `biased` stands for, as a scalar of the result type. That
/// is an i32 which counts from the lowest code, as panels do. `lookUp` gives an
/// f32 of the table for an i32.
Value decodeWeight(ImplicitLocOpBuilder &b, QuantizationAttr quantization,
                   Value biased, const GroupTerms &terms,
                   function_ref<Value(Value)> lookUp);

} // namespace mlir::glu

#endif // GLU_DIALECT_GLU_IR_QUANTIZATION_H
