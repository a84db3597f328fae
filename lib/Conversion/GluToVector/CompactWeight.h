//===- CompactWeight.h - Floats in 12 bits, without loss ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_COMPACTWEIGHT_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_COMPACTWEIGHT_H

#include "WeightView.h"

namespace mlir::glu {

/// A matrix in the `compact` layout. This is the one place that knows it.
///
/// A packet is 8 features of one vector of units: four registers of bf16, with
/// two neighbouring features in each 32-bit lane. The high bytes of trained
/// weights, a sign and seven bits of exponent, nearly all lie in one window of
/// eight magnitudes. So a packet takes a slot of three registers: one of 4-bit
/// codes for the high bytes, and two of low bytes. A packet that does not fit
/// is an exception. It lies whole after all slots, and its slot starts with two
/// i32: zero, and its position there.
///
/// The tag, an i32 past the room for ordinary panels, is the window's lowest
/// magnitude. It is negative if the buffer holds such panels instead.
class CompactWeight {
public:
  CompactWeight(VectorBuilder &b, const Weight &weight, DotStep dot);

  Value loadTag();
  void storeTag(Value tag);
  /// The tag that suits a sample of `source`. Takes stack memory.
  Value chooseTag(const Weight &source);
  Value getPlainTag();
  Value isEncoded(Value tag);

  /// The exceptions that are worth their bytes, which there is also room for.
  Index getExceptionLimit(Index panelCount) const;

  /// Writes the packet whose operands are `from`. Takes the position of the
  /// next exception, and returns it anew. At `limit` or beyond, the matrix is
  /// lost.
  Index encode(const WeightView &from, Index feature, Index unit, Value tag,
               Index exception, Index limit);

  /// What `decode` needs to know of a tag.
  Value getHighBytes(Value tag);
  KernelBuilder::Values decode(Index feature, Index unit, Value highBytes);
  /// The operand register that starts at a feature of a decoded packet.
  Value getOperand(ValueRange packet, int64_t feature);
  /// Writes one to an ordinary panel.
  void storeOperand(Value operand, const WeightView &to);

  /// The slots that stand for so many elements of ordinary panels.
  Index toEncoded(Index elements) const;

private:
  Pointer getSlot(Index feature, Index unit) const;
  Pointer getException(Index position) const;
  Pointer getTag() const;
  Value loadWords(Pointer first, int64_t count);
  void storeBits(Value vector, Pointer to);
  int64_t getRegisterElements() const;

  VectorBuilder &b;
  DotStep dot;
  Pointer origin;
  int64_t panels, panelVectors, panelPackets;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_COMPACTWEIGHT_H
