//===- Position.h - An index as a function of units and features ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_POSITION_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_POSITION_H

#include "View.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::glu {

/// An index that depends on the batch, the unit and the feature: a constant,
/// plus multiples of their digits. Unlike an affine expression, it comes out of
/// any chain of reshapes in one form, so that equal indices compare equal.
///
/// No part is negative. What has no such form is unknown, as is all that is
/// computed from it.
class Position {
public:
  /// `stride * (axis / divisor % size)`. A `size` of 0 is dynamic.
  struct Digit {
    Axis axis;
    int64_t divisor, size, stride;
    /// Whether the axis ends before this digit would wrap.
    bool isLeading;

    bool operator==(const Digit &other) const {
      return std::tie(axis, divisor, size, stride) ==
             std::tie(other.axis, other.divisor, other.size, other.stride);
    }
  };

  Position(int64_t constant = 0)
      : offset(constant < kLimit ? constant : kUnknown) {}
  /// Counts through the `size` indices of `axis`.
  Position(Axis axis, int64_t size);
  static Position getUnknown() { return kUnknown; }

  /// The indices at which `axis / divisor` stands in row-major order. Sizes may
  /// be dynamic.
  static SmallVector<Position, 2> count(Axis axis, ArrayRef<int64_t> shape,
                                        int64_t divisor = 1);
  /// The value of `expr` where its dimensions are `dims`.
  static Position evaluate(AffineExpr expr, ArrayRef<Position> dims);
  /// Between the indices of an element and its row-major position.
  static Position linearize(ArrayRef<Position> indices,
                            ArrayRef<int64_t> shape);
  SmallVector<Position, 2> delinearize(ArrayRef<int64_t> shape) const;

  bool isKnown() const { return offset >= 0; }
  bool isConstant() const { return isKnown() && digits.empty(); }
  /// Also the least value.
  int64_t getOffset() const { return offset; }
  bool isBelow(int64_t limit) const { return fits(limit) && !isDynamic(); }
  bool isDynamic() const {
    return llvm::any_of(digits, [](const Digit &digit) { return !digit.size; });
  }
  bool variesWith(Axis axis) const {
    return llvm::any_of(digits,
                        [&](const Digit &digit) { return digit.axis == axis; });
  }
  ArrayRef<Digit> getDigits() const { return digits; }

  Position operator+(const Position &other) const;
  Position operator-(int64_t constant) const;
  Position operator*(const Position &other) const;
  /// The quotient and the remainder.
  std::pair<Position, Position> divide(const Position &divisor) const;

  bool operator==(const Position &other) const {
    return offset == other.offset && digits == other.digits;
  }

private:
  /// Larger than any tensor, and far from overflow.
  static constexpr int64_t kLimit = int64_t(1) << 48, kUnknown = -1;

  /// The largest value, where a dynamic digit is at most 1.
  int64_t getBound() const;
  bool fits(int64_t limit) const { return isKnown() && getBound() < limit; }

  int64_t offset;
  /// By axis, from the lowest up. Neighbours that make one digit are merged.
  SmallVector<Digit, 2> digits;
};

/// The indices of the element of `view` for each batch, unit and feature. With
/// `areRows`, the batches count as tokens, which leaves their axis to the
/// experts.
SmallVector<Position> locate(const View &view, bool areRows);

/// Sets those of the `indices` of `view` that belong to `axis`, so that they
/// stand for `position`.
void place(const View &view, Axis axis, const Position &position,
           MutableArrayRef<Position> indices);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_POSITION_H
