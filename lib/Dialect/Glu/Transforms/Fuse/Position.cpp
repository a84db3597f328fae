//===- Position.cpp - An index as a function of units and features --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Position.h"

using namespace mlir;
using namespace mlir::glu;

Position::Position(Axis axis, int64_t size)
    : offset(size < kLimit ? 0 : kUnknown) {
  if (size > 1)
    digits.push_back({axis, /*divisor=*/1, size, /*stride=*/1, true});
}

int64_t Position::getBound() const {
  int64_t bound = offset;
  for (const Digit &digit : digits)
    bound += digit.stride * (digit.size ? digit.size - 1 : 1);
  return bound;
}

Position Position::operator+(const Position &other) const {
  if (!isKnown() || !other.fits(kLimit - getBound()))
    return getUnknown();
  SmallVector<Digit, 2> all(digits);
  all.append(other.digits);
  llvm::sort(all, [](const Digit &lhs, const Digit &rhs) {
    return std::tie(lhs.axis, lhs.divisor, lhs.size, lhs.stride) <
           std::tie(rhs.axis, rhs.divisor, rhs.size, rhs.stride);
  });

  Position sum(offset + other.offset);
  for (const Digit &digit : all) {
    Digit *low = sum.digits.empty() ? nullptr : &sum.digits.back();
    if (low && low->axis == digit.axis &&
        low->divisor * low->size == digit.divisor &&
        low->stride * low->size == digit.stride) {
      low->size *= digit.size;
      low->isLeading = digit.isLeading;
    } else {
      sum.digits.push_back(digit);
    }
  }
  return sum;
}

Position Position::operator-(int64_t constant) const {
  Position difference = *this;
  difference.offset -= constant;
  return isKnown() ? difference : getUnknown();
}

Position Position::operator*(const Position &other) const {
  if (!other.isConstant())
    return isConstant() ? other * *this : getUnknown();
  if (other.offset == 0)
    return 0;
  if (!fits(kLimit / other.offset))
    return getUnknown();
  Position product = *this;
  product.offset *= other.offset;
  for (Digit &digit : product.digits)
    digit.stride *= other.offset;
  return product;
}

std::pair<Position, Position> Position::divide(const Position &divisor) const {
  std::pair unknown(getUnknown(), getUnknown());
  int64_t by = divisor.offset;
  if (!isKnown() || !divisor.isConstant() || by == 0)
    return unknown;

  Position quotient(offset / by), remainder(offset % by);
  for (Digit digit : digits) {
    int64_t cut = by / digit.stride;
    if (digit.stride % by == 0) {
      digit.stride /= by;
      quotient.digits.push_back(digit);
    } else if (by % digit.stride == 0 &&
               (digit.size == 0
                    ? digit.isLeading
                    : cut < digit.size &&
                          (digit.isLeading || digit.size % cut == 0))) {
      quotient.digits.push_back({digit.axis, digit.divisor * cut,
                                 llvm::divideCeilSigned(digit.size, cut),
                                 /*stride=*/1, digit.isLeading});
      remainder.digits.push_back(
          {digit.axis, digit.divisor, cut, digit.stride, false});
    } else {
      remainder.digits.push_back(digit);
    }
  }
  // Otherwise the remainder would carry into the quotient.
  return remainder.isBelow(by) ? std::pair(quotient + 0, remainder) : unknown;
}

SmallVector<Position, 2> Position::count(Axis axis, ArrayRef<int64_t> shape,
                                         int64_t divisor) {
  // A divisor that is dynamic only has to differ from all others, so it gets a
  // prime factor that no static size has.
  constexpr int64_t kDynamicFactor = (int64_t(1) << 31) - 1;
  SmallVector<Position, 2> indices(shape.size());
  Digit *last = nullptr;
  for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
    int64_t size = shape[dim];
    if (size == 0 || size == 1)
      continue;
    if (size >= kLimit ||
        (last &&
         llvm::MulOverflow(divisor, last->size ? last->size : kDynamicFactor,
                           divisor)))
      return SmallVector<Position, 2>(shape.size(), getUnknown());
    last = &indices[dim].digits.emplace_back(
        Digit{axis, divisor, std::max<int64_t>(size, 0), /*stride=*/1, false});
  }
  if (last)
    last->isLeading = true;
  return indices;
}

Position Position::evaluate(AffineExpr expr, ArrayRef<Position> dims) {
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return getUnknown();
  Position lhs = evaluate(binary.getLHS(), dims);
  Position rhs = evaluate(binary.getRHS(), dims);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::FloorDiv:
    return lhs.divide(rhs).first;
  case AffineExprKind::Mod:
    return lhs.divide(rhs).second;
  default:
    return getUnknown();
  }
}

Position Position::linearize(ArrayRef<Position> indices,
                             ArrayRef<int64_t> shape) {
  Position flat;
  for (auto [index, size] : llvm::zip_equal(indices, shape))
    flat = flat * size + index;
  return flat;
}

SmallVector<Position, 2> Position::delinearize(ArrayRef<int64_t> shape) const {
  SmallVector<Position, 2> indices(shape.size());
  if (shape.empty())
    return indices;
  indices.front() = *this;
  for (size_t dim = shape.size() - 1; dim > 0; --dim) {
    if (ShapedType::isDynamic(shape[dim]) &&
        llvm::count(shape.take_front(dim), 1) == int64_t(dim)) {
      std::swap(indices.front(), indices[dim]);
      break;
    }
    std::tie(indices.front(), indices[dim]) =
        indices.front().divide(shape[dim]);
  }
  return indices;
}

/// Sets those of the `indices` of `view` that belong to `axis`.
static void scatter(const View &view, Axis axis, ArrayRef<Position> positions,
                    MutableArrayRef<Position> indices) {
  for (auto [dim, index] : llvm::zip_equal(view.getDims(axis), positions))
    indices[dim] = index;
}

void glu::place(const View &view, Axis axis, const Position &position,
                MutableArrayRef<Position> indices) {
  scatter(view, axis, position.delinearize(view.getSizes(axis)), indices);
}

SmallVector<Position> glu::locate(const View &view, bool areRows) {
  SmallVector<Position> indices(view.axes.size());
  for (Axis axis : kAxes) {
    SmallVector<int64_t> sizes = view.getSizes(axis);
    scatter(view, axis,
            areRows && axis == Axis::Batch
                ? Position::count(Axis::Token, sizes, view.run)
                : Position::count(axis, sizes),
            indices);
  }
  if (const std::optional<Window> &window = view.window)
    place(view, Axis::Unit,
          Position(Axis::Unit, window->count) * window->stride + window->offset,
          indices);
  return indices;
}
