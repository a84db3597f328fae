//===- Projection.h - One stage of a block --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_PROJECTION_H
#define GLU_DIALECT_GLU_IR_PROJECTION_H

#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::glu {

/// A weight operand, seen as the matrix of features x units that it holds, or
/// as a stack of such matrices.
struct Weight {
  Value value;
  LayoutAttr layout;
  /// The operand that this was read from; null when describing a new op.
  OpOperand *operand = nullptr;
  /// The operand's keyword: gate, value or down.
  StringRef name = {};
  /// One for each factor of a quantized weight, and the first one's operand.
  SmallVector<Value, 0> factors = {};
  OpOperand *factorOperands = nullptr;

  ShapedType getType() const { return cast<ShapedType>(value.getType()); }
  /// Null for a matrix of floats.
  QuantizationAttr getQuantization() const { return layout.getQuantization(); }
  /// Of the matrix, after any decoding.
  Type getElementType() const;

  /// The rank of an operand that holds one matrix.
  int64_t getMatrixRank() const { return layout.isPanels() ? 4 : 2; }
  bool isStacked() const { return getType().getRank() > getMatrixRank(); }
  /// The operand's dimensions. Not for panels.
  unsigned getFeatureDim() const {
    return isStacked() + layout.getFeatureDim();
  }
  unsigned getUnitDim() const { return isStacked() + layout.getUnitDim(); }
  /// A view of one matrix of a stack.
  Weight selectExpert(OpBuilder &builder, Location loc,
                      OpFoldResult expert) const;

  /// `value` as a plain matrix. If it holds codes, its features are bytes.
  Weight getCodes() const;
  /// A factor as a plain matrix, whose features are groups.
  Weight getFactor(size_t position) const;

  /// The sizes of the matrix, or `ShapedType::kDynamic`.
  int64_t getStaticFeatures() const;
  int64_t getStaticUnits() const;

  OpFoldResult getFeatures(OpBuilder &builder, Location loc) const;
  OpFoldResult getUnits(OpBuilder &builder, Location loc) const;

  /// A view of `count` units from `first` on, in the same order and with no
  /// part. Not for panels.
  Weight sliceUnits(OpBuilder &builder, Location loc, OpFoldResult first,
                    OpFoldResult count) const;
  /// The same for all units.
  Weight resolvePart(OpBuilder &builder, Location loc) const;

  /// Changes the op that this weight was read from. `other` has as many
  /// factors.
  void replaceWith(const Weight &other) const;
};

/// The `compact` layout encodes this many features of a vector of units at
/// once.
constexpr int64_t kCompactFeatures = 8;

/// The steps of `depth` features that a panel of a matrix of floats has room
/// for.
int64_t countPanelSteps(int64_t features, int64_t depth, bool isCompact);

/// An operand that a scalar region receives beside the sums.
struct Extra {
  Value value;
  Extent extent;
  /// The operand that this was read from; null when describing a new op.
  OpOperand *operand = nullptr;

  bool variesByToken() const {
    return extent == Extent::PerToken || extent == Extent::PerElement ||
           variesByChoice();
  }
  bool variesByUnit() const {
    return extent == Extent::PerUnit || extent == Extent::PerElement ||
           variesByExpert();
  }
  bool variesByChoice() const { return extent == Extent::PerChoice; }
  bool variesByExpert() const { return extent == Extent::PerExpertUnit; }

  /// Given one item for each dimension of the tokens and for the units, and in
  /// a mixture one for the choices and the experts, returns those of the
  /// dimensions that this operand has.
  template <typename T>
  SmallVector<T> selectDims(ArrayRef<T> dims, T choices = {},
                            T experts = {}) const {
    SmallVector<T> selected;
    if (variesByExpert())
      selected.push_back(experts);
    if (variesByToken())
      llvm::append_range(selected, dims.drop_back());
    if (variesByChoice())
      selected.push_back(choices);
    if (variesByUnit())
      selected.push_back(dims.back());
    return selected;
  }
};

/// The experts that each token has chosen, and their weights: both
/// `per_choice`.
struct Routing {
  Extra experts, weights;

  /// How many experts each token chooses.
  OpFoldResult getChoices(OpBuilder &builder, Location loc) const;
};

/// Why a call fails if an index of a routing is out of range.
inline constexpr StringLiteral kBadExpertMessage =
    "an expert's index is out of range; only with a weight of zero may it "
    "equal "
    "the number of experts";

/// Products of the tokens with one or two matrices of equal size, and the
/// scalar function of those sums and the extras.
struct Projection {
  SmallVector<Weight, 2> weights;
  SmallVector<Extra> extras = {};
  /// Null when describing a new op.
  Region *region = nullptr;

  /// What the region yields.
  Value getYielded() const {
    return region->front().getTerminator()->getOperand(0);
  }

  /// Clones the region's ops at the insertion point, on `arguments`, and
  /// returns what it yields.
  Value inlineRegion(OpBuilder &builder, ValueRange arguments) const;
};

/// The size of a dimension of a tensor or memref.
OpFoldResult getDimSize(OpBuilder &builder, Location loc, Value shaped,
                        int64_t dim);

/// A `tensor.extract_slice` or a `memref.subview`.
Operation *createSlice(OpBuilder &builder, Location loc, Value shaped,
                       ArrayRef<OpFoldResult> offsets,
                       ArrayRef<OpFoldResult> sizes,
                       ArrayRef<OpFoldResult> strides);

/// Fills the empty `region` with the function that rounds one sum to `type`.
void buildRoundingRegion(Region &region, Location loc, Type type);

} // namespace mlir::glu

#endif // GLU_DIALECT_GLU_IR_PROJECTION_H
