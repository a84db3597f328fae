//===- KernelBuilder.cpp - Loops and indices for emitters -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::glu;

//===----------------------------------------------------------------------===//
// Index
//===----------------------------------------------------------------------===//

std::optional<int64_t> Index::getConstant() const {
  return value ? getConstantIntValue(value) : constant;
}

Value Index::materialize(KernelBuilder &b) const {
  return value ? value : arith::ConstantIndexOp::create(b, constant);
}

template <typename OpT, typename Fold>
Index Index::combine(Index lhs, Index rhs, Fold fold) {
  if (lhs.getConstant() && rhs.getConstant())
    return fold(*lhs.getConstant(), *rhs.getConstant());
  KernelBuilder &b = lhs.builder ? *lhs.builder : *rhs.builder;
  Value left = b.value(lhs), right = b.value(rhs);
  return {b, b.createOrFold<OpT>(left, right)};
}

namespace mlir::glu {
Index operator+(Index lhs, Index rhs) {
  return Index::combine<arith::AddIOp>(lhs, rhs, std::plus<>());
}
Index operator-(Index lhs, Index rhs) {
  return Index::combine<arith::SubIOp>(lhs, rhs, std::minus<>());
}
Index operator*(Index lhs, Index rhs) {
  return Index::combine<arith::MulIOp>(lhs, rhs, std::multiplies<>());
}
// With empty tensors, a divisor may be zero in code that never runs.
Index operator/(Index lhs, Index rhs) {
  return Index::combine<arith::DivUIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return y ? x / y : 0; });
}
Index operator%(Index lhs, Index rhs) {
  return Index::combine<arith::RemUIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return y ? x % y : 0; });
}
Index operator^(Index lhs, Index rhs) {
  return Index::combine<arith::XOrIOp>(lhs, rhs, std::bit_xor<>());
}
Index min(Index lhs, Index rhs) {
  return Index::combine<arith::MinSIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return std::min(x, y); });
}
Index max(Index lhs, Index rhs) {
  return Index::combine<arith::MaxSIOp>(
      lhs, rhs, [](int64_t x, int64_t y) { return std::max(x, y); });
}
} // namespace mlir::glu

Index KernelBuilder::index(OpFoldResult value) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return *constant;
  return {*this, cast<Value>(value)};
}

//===----------------------------------------------------------------------===//
// Conditions
//===----------------------------------------------------------------------===//

static Value compare(KernelBuilder &b, arith::CmpIPredicate predicate,
                     Index lhs, Index rhs) {
  Value left = b.value(lhs), right = b.value(rhs);
  return b.createOrFold<arith::CmpIOp>(predicate, left, right);
}

Index KernelBuilder::toIndex(Value integer) {
  return index(
      arith::IndexCastOp::create(*this, getIndexType(), integer).getResult());
}

Value KernelBuilder::less(Index lhs, Index rhs) {
  return compare(*this, arith::CmpIPredicate::slt, lhs, rhs);
}

Value KernelBuilder::lessOrEqual(Index lhs, Index rhs) {
  return compare(*this, arith::CmpIPredicate::sle, lhs, rhs);
}

Value KernelBuilder::equal(Index lhs, Index rhs) {
  return compare(*this, arith::CmpIPredicate::eq, lhs, rhs);
}

Value KernelBuilder::both(Value lhs, Value rhs) {
  // Upstream folds a constant only on the right.
  if (getConstantIntValue(lhs))
    std::swap(lhs, rhs);
  return createOrFold<arith::AndIOp>(lhs, rhs);
}

Index KernelBuilder::select(Value condition, Index ifTrue, Index ifFalse) {
  Value first = value(ifTrue), second = value(ifFalse);
  return index(createOrFold<arith::SelectOp>(condition, first, second));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void KernelBuilder::loop(Interval range, Index step,
                         function_ref<void(Index)> body) {
  loop(range, step, {}, [&](Index position, ValueRange) {
    body(position);
    return Values();
  });
}

KernelBuilder::Values
KernelBuilder::loop(Interval range, Index step, ValueRange initial,
                    function_ref<Values(Index, ValueRange)> body) {
  Values bounds{value(range.begin), value(range.end), value(step)};
  auto buildBody = [&](OpBuilder &, Location, Value position,
                       ValueRange carried) {
    scf::YieldOp::create(*this, body(index(position), carried));
  };
  return scf::ForOp::create(*this, bounds[0], bounds[1], bounds[2], initial,
                            buildBody)
      .getResults();
}

void KernelBuilder::forEachPiece(Interval range, Index size,
                                 function_ref<void(Interval)> body) {
  loop(range, size,
       [&](Index begin) { body({begin, min(begin + size, range.end)}); });
}

void KernelBuilder::advance(Interval range, function_ref<Index(Index)> body) {
  scf::WhileOp::create(
      *this, getIndexType(), value(range.begin),
      [&](OpBuilder &, Location, ValueRange position) {
        scf::ConditionOp::create(*this, less(index(position[0]), range.end),
                                 position);
      },
      [&](OpBuilder &, Location, ValueRange position) {
        scf::YieldOp::create(*this, value(body(index(position[0]))));
      });
}

void KernelBuilder::parallel(Index count, function_ref<void(Index)> body) {
  auto forall = scf::ForallOp::create(*this, getAsOpFoldResult(value(count)),
                                      /*outputs=*/ValueRange(),
                                      /*mapping=*/std::nullopt);
  InsertionGuard guard(*this);
  setInsertionPointToStart(forall.getBody());
  body(index(forall.getInductionVar(0)));
}

void KernelBuilder::when(Value condition, function_ref<void()> ifTrue,
                         function_ref<void()> ifFalse) {
  auto withoutResults = [](function_ref<void()> side) {
    return [side] {
      if (side)
        side();
      return Values();
    };
  };
  choose(condition, withoutResults(ifTrue), withoutResults(ifFalse));
}

KernelBuilder::Values KernelBuilder::choose(Value condition,
                                            function_ref<Values()> ifTrue,
                                            function_ref<Values()> ifFalse) {
  if (std::optional<int64_t> constant = getConstantIntValue(condition))
    return *constant ? ifTrue() : ifFalse();
  return scf::IfOp::create(
             *this, condition,
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(*this, ifTrue());
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(*this, ifFalse());
             })
      .getResults();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

KernelBuilder::Values
KernelBuilder::chooseLeast(ArrayRef<int64_t> sizes, Index wanted,
                           function_ref<Values(int64_t)> body) {
  if (sizes.size() == 1)
    return body(sizes.front());
  // The largest is the most common, and so is tested for first.
  ArrayRef<int64_t> smaller = sizes.drop_back();
  return choose(
      less(smaller.back(), wanted), [&] { return body(sizes.back()); },
      [&] { return chooseLeast(smaller, wanted, body); });
}

Value KernelBuilder::zero(Type type) {
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Pointer KernelBuilder::allocateOnStack(int64_t count, Type elementType) {
  Value buffer = memref::AllocaOp::create(
      *this, MemRefType::get(count, elementType), getI64IntegerAttr(64));
  return {
      memref::CastOp::create(
          *this, MemRefType::get(ShapedType::kDynamic, elementType), buffer),
      0};
}

StridedPointer KernelBuilder::flatten(Value memref) {
  auto metadata = memref::ExtractStridedMetadataOp::create(*this, memref);
  StridedPointer flat;
  flat.origin.offset = index(metadata.getConstifiedMixedOffset());
  Index length = flat.origin.offset + 1;
  for (auto [size, stride] :
       llvm::zip_equal(metadata.getConstifiedMixedSizes(),
                       metadata.getConstifiedMixedStrides())) {
    flat.sizes.push_back(index(size));
    flat.strides.push_back(index(stride));
    length = length + (max(flat.sizes.back(), 1) - 1) * flat.strides.back();
  }
  auto type =
      MemRefType::get(ShapedType::kDynamic,
                      cast<MemRefType>(memref.getType()).getElementType());
  flat.origin.buffer = memref::ReinterpretCastOp::create(
      *this, type, metadata.getBaseBuffer(), /*offset=*/getIndexAttr(0),
      /*sizes=*/ArrayRef<OpFoldResult>(value(length)),
      /*strides=*/ArrayRef<OpFoldResult>(getIndexAttr(1)));
  return flat;
}
