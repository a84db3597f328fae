//===- QuantizedWeight.h - The decoder of quantized weights ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_QUANTIZEDWEIGHT_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_QUANTIZEDWEIGHT_H

#include "../Common/Number.h"
#include "WeightView.h"
#include "glu/Dialect/Glu/IR/Quantization.h"

namespace mlir::glu {

/// The `width` bits from `shift` on of each byte of a vector of i32.
Number extractFromBytes(Number words, int64_t shift, int64_t width);

/// Reads the codes of one vector of units from panels of bytes. Those are
/// either prepared, or a staged copy of the operand's own bytes.
struct CodeReader {
  /// The view of the bytes of `weight`, with the dot step of four in a lane.
  static WeightView viewBytes(VectorBuilder &b, const Weight &weight,
                              int64_t lanes);
  /// The bytes that a unit has for a packet of features.
  static int64_t getPacketBytes(const Weight &weight);

  /// Four codes in each i32 lane, counted from their lowest value.
  Value loadQuad(VectorBuilder &b, Index packet, int64_t quad) const;

  LayoutAttr layout;
  WeightView bytes;
};

/// For a block of features, a weight is `integer * scale + offset`.
struct AffineTerms {
  /// Null stands for one, and for zero.
  Value scale, offset;
};

/// A tile of a quantized weight, as vectors of units.
class QuantizedWeight {
public:
  /// Takes stack memory, so it must be made outside of loops.
  QuantizedWeight(VectorBuilder &b, const Weight &weight,
                  const Geometry &geometry);

  /// Turns to the tile whose codes are at `vectors`.
  void open(Interval features, Index firstUnit, ArrayRef<WeightView> vectors);

  size_t getVectors() const { return codes.size(); }
  /// Nothing unless all codes stand for small integers.
  const std::optional<IntegerCodes> &getIntegers() const { return integers; }

  /// Four of those integers, as unsigned bytes, in each i32 lane.
  Value loadIntegers(size_t vector, Index packet, int64_t quad);

  /// The terms from `feature` of the tile on, if the integers count from
  /// `zero`.
  AffineTerms loadTerms(size_t vector, Index feature, int64_t zero);

  /// Calls `use` for each feature of a packet, with each vector's weights in
  /// f32.
  void decode(Index packet, function_ref<void(int64_t, ValueRange)> use);

private:
  /// The values of one factor that the tile needs.
  struct FactorTile {
    Weight matrix;
    int64_t group;
    /// For a matrix that is not in panels: room for a copy that is.
    Pointer copy;
    int64_t copiedGroups = 0;
    Index firstGroup;
    SmallVector<WeightView, 0> vectors;

    Index getGroup(Index feature) const;
  };

  void openFactor(FactorTile &factor, Interval features, Index firstUnit);
  Value lookUpFloats(Value codes);

  VectorBuilder &b;
  const Weight &weight;
  const Geometry &geometry;
  std::optional<IntegerCodes> integers;
  Pointer floatTable;
  Index firstFeature;
  SmallVector<CodeReader, 0> codes;
  SmallVector<FactorTile, 0> factors;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_QUANTIZEDWEIGHT_H
