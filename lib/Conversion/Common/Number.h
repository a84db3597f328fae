//===- Number.h - Arithmetic on IR values, written as formulas ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_NUMBER_H
#define GLU_LIB_CONVERSION_COMMON_NUMBER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::glu {

/// A scalar or vector whose operators emit ops. Floats round once an operator.
class Number {
public:
  /// A number, or a literal that takes the type of the other operands.
  struct Operand {
    Operand(Number number) : value(number) {}
    Operand(double literal) : literal(literal) {}
    Value value;
    double literal = 0;
  };

  Number(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }

  /// `operand` as a number of this one's type.
  Number like(Operand operand) const {
    if (operand.value)
      return {*builder, operand.value};
    Type type = value.getType(), element = getElementTypeOrSelf(type);
    TypedAttr attr =
        isFloat() ? TypedAttr(builder->getFloatAttr(element, operand.literal))
                  : builder->getIntegerAttr(element, int64_t(operand.literal));
    if (auto shaped = dyn_cast<ShapedType>(type))
      attr = DenseElementsAttr::get(shaped, Attribute(attr));
    return create<arith::ConstantOp>(attr);
  }

  /// `Op` on this number and `others`.
  template <typename Op, typename... Operands>
  Number apply(Operands... others) const {
    std::array<Value, sizeof...(others) + 1> operands{value, like(others)...};
    Type type = value.getType();
    return create<Op>(TypeRange(type), ValueRange(operands));
  }

  /// The cast `Op` to the same shape of `elementType`.
  template <typename Op>
  Number to(Type elementType) const {
    auto shaped = dyn_cast<ShapedType>(value.getType());
    return create<Op>(shaped ? shaped.clone(elementType) : elementType, value);
  }

  /// The same bits as an integer.
  Number bits() const {
    unsigned width = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    return to<arith::BitcastOp>(builder->getIntegerType(width));
  }
  /// The same bits as an f32.
  Number asF32() const { return to<arith::BitcastOp>(builder->getF32Type()); }

  Number operator-() const { return apply<arith::NegFOp>(); }
  Number operator+(Operand y) const {
    return isFloat() ? apply<arith::AddFOp>(y) : apply<arith::AddIOp>(y);
  }
  Number operator-(Operand y) const {
    return isFloat() ? apply<arith::SubFOp>(y) : apply<arith::SubIOp>(y);
  }
  Number operator*(Operand y) const { return apply<arith::MulFOp>(y); }
  Number operator/(Operand y) const { return apply<arith::DivFOp>(y); }
  Number operator&(Operand y) const { return apply<arith::AndIOp>(y); }
  Number operator|(Operand y) const { return apply<arith::OrIOp>(y); }
  Number operator<<(Operand y) const { return apply<arith::ShLIOp>(y); }
  /// Shifts the sign in.
  Number operator>>(Operand y) const { return apply<arith::ShRSIOp>(y); }

  /// Comparisons of floats. All but `!=` are false for NaN.
  Number operator<(Operand y) const { return compare(Predicate::OLT, y); }
  Number operator>(Operand y) const { return compare(Predicate::OGT, y); }
  Number operator==(Operand y) const { return compare(Predicate::OEQ, y); }
  Number operator!=(Operand y) const { return compare(Predicate::UNE, y); }

  /// Bounds that let NaN through, in the form that is one instruction on x86.
  Number atMost(double bound) const {
    return select(*this > bound, bound, *this);
  }
  Number atLeast(double bound) const {
    return select(*this < bound, bound, *this);
  }

  friend Number select(Number condition, Operand ifTrue, Number ifFalse) {
    return condition.create<arith::SelectOp>(condition, ifFalse.like(ifTrue),
                                             ifFalse);
  }
  friend Number fma(Number x, Operand y, Operand z) {
    return x.apply<math::FmaOp>(y, z);
  }
  friend Number abs(Number x) { return x.apply<math::AbsFOp>(); }
  friend Number copysign(Number x, Number sign) {
    return x.apply<math::CopySignOp>(sign);
  }

private:
  using Predicate = arith::CmpFPredicate;

  bool isFloat() const { return isa<FloatType>(getElementTypeOrSelf(value)); }

  template <typename Op, typename... Args>
  Number create(Args... args) const {
    return {*builder, Op::create(*builder, args...)};
  }
  Number compare(Predicate predicate, Operand y) const {
    return create<arith::CmpFOp>(predicate, value, like(y));
  }

  ImplicitLocOpBuilder *builder;
  Value value;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_NUMBER_H
