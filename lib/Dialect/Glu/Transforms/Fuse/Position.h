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
  /// `stride * (axis / divisor % size)`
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
  bool isBelow(int64_t limit) const { return isKnown() && getBound() < limit; }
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

  int64_t getBound() const;

  int64_t offset;
  /// By axis, from the lowest up. Neighbours that make one digit are merged.
  SmallVector<Digit, 2> digits;
};

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_POSITION_H
