//===- VectorBuilder.cpp - Vector accesses for the CPU emitter ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "VectorBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::glu;

static VectorType getVectorType(Value vector) {
  return cast<VectorType>(vector.getType());
}

Value VectorBuilder::loadScalar(Pointer from) {
  return memref::LoadOp::create(*this, from.buffer, value(from.offset));
}

void VectorBuilder::storeScalar(Value scalar, Pointer to) {
  memref::StoreOp::create(*this, scalar, to.buffer, value(to.offset));
}

Pointer VectorBuilder::select(Value condition, Pointer ifTrue,
                              Pointer ifFalse) {
  return {
      arith::SelectOp::create(*this, condition, ifTrue.buffer, ifFalse.buffer),
      select(condition, ifTrue.offset, ifFalse.offset)};
}

Value VectorBuilder::toInteger(Index index, Type type) {
  return arith::IndexCastOp::create(*this, type, value(index));
}

Index VectorBuilder::loadIndex(Pointer from) {
  return toIndex(loadScalar(from));
}

void VectorBuilder::storeIndex(Index index, Pointer to) {
  storeScalar(toInteger(index, to.getElementType()), to);
}

Value VectorBuilder::allocate(ArrayRef<Index> shape, Type elementType) {
  auto sizes =
      llvm::map_to_vector(shape, [&](Index size) { return value(size); });
  auto type = MemRefType::get(
      SmallVector<int64_t>(shape.size(), ShapedType::kDynamic), elementType);
  return memref::AllocOp::create(*this, type, sizes,
                                 getI64IntegerAttr(kCacheLineBytes));
}

Value VectorBuilder::load(Pointer from, int64_t length) {
  return vector::LoadOp::create(*this,
                                VectorType::get(length, from.getElementType()),
                                from.buffer, value(from.offset));
}

void VectorBuilder::store(Value vector, Pointer to) {
  vector::StoreOp::create(*this, vector, to.buffer, value(to.offset));
}

Value VectorBuilder::getMask(const Run &run, int64_t length) {
  return vector::CreateMaskOp::create(*this,
                                      VectorType::get(length, getI1Type()),
                                      value(run.count.value_or(length)));
}

Value VectorBuilder::getLaneOffsets(const Run &run, int64_t length) {
  Value lanes =
      vector::StepOp::create(*this, VectorType::get(length, getIndexType()));
  return arith::MulIOp::create(*this, lanes, splat(value(run.stride), length));
}

// Masked accesses are slow, or made of branches, on all but AVX-512. So they
// serve only the last vector of a row.
Value VectorBuilder::load(const Run &from, int64_t length) {
  auto type = VectorType::get(length, from.first.getElementType());
  Value buffer = from.first.buffer, offset = value(from.first.offset);
  if (from.stride.getConstant() != 1) {
    Value lanes = getLaneOffsets(from, length), mask = getMask(from, length);
    return vector::GatherOp::create(*this, type, buffer, offset, lanes, mask,
                                    zero(type));
  }
  return choose(
      lessOrEqual(length, from.count.value_or(length)),
      [&] { return Values{load(from.first, length)}; },
      [&] {
        Value mask = getMask(from, length);
        return Values{vector::MaskedLoadOp::create(*this, type, buffer, offset,
                                                   mask, zero(type))};
      })[0];
}

// Not a masked store: LLVM 22 widens one that narrows a single lane, and then
// writes past the end of the row.
void VectorBuilder::store(Value vector, const Run &to) {
  int64_t length = getVectorType(vector).getNumElements();
  Index count = min(to.count.value_or(length), length);
  auto storeEach = [&] {
    loop({0, count}, 1, [&](Index lane) {
      Value element =
          vector::ExtractOp::create(*this, vector, OpFoldResult(value(lane)));
      storeScalar(element, to.first + lane * to.stride);
    });
  };
  if (to.stride.getConstant() != 1)
    return storeEach();
  when(equal(count, length), [&] { store(vector, to.first); }, storeEach);
}

void VectorBuilder::prefetch(Pointer address) {
  memref::PrefetchOp::create(*this, address.buffer, value(address.offset),
                             /*isWrite=*/false, /*localityHint=*/2,
                             /*isDataCache=*/true);
}

Value VectorBuilder::splat(Value scalar, int64_t length) {
  return vector::BroadcastOp::create(
      *this, VectorType::get(length, getElementTypeOrSelf(scalar)), scalar);
}

Value VectorBuilder::widen(Value vector, Type elementType) {
  VectorType type = getVectorType(vector);
  if (type.getElementType() == elementType)
    return vector;
  return arith::ExtFOp::create(*this, type.clone(elementType), vector);
}

Value VectorBuilder::bitcast(Value vector, Type elementType) {
  VectorType type = getVectorType(vector);
  int64_t length = type.getNumElements() * type.getElementTypeBitWidth() /
                   elementType.getIntOrFloatBitWidth();
  return createOrFold<vector::BitCastOp>(VectorType::get(length, elementType),
                                         vector);
}

Value VectorBuilder::shuffle(Value lhs, Value rhs, int64_t length,
                             function_ref<int64_t(int64_t)> source) {
  return vector::ShuffleOp::create(
      *this, lhs, rhs, llvm::map_to_vector(llvm::seq(length), source));
}

Value VectorBuilder::createByteTable(ArrayRef<uint8_t> entries,
                                     int64_t length) {
  // Only NEON's registers have 16 bytes. x86 looks each 16 up in their own.
  SmallVector<uint8_t> repeated;
  while (int64_t(repeated.size()) < length)
    llvm::append_range(repeated, entries);
  return arith::ConstantOp::create(
      *this, DenseElementsAttr::get(VectorType::get(length, getI8Type()),
                                    ArrayRef(repeated)));
}

Value VectorBuilder::lookUpBytes(Value table, Value positions) {
  VectorType type = getVectorType(positions);
  int64_t length = type.getNumElements();
  return callIntrinsic(length == 16   ? "llvm.aarch64.neon.tbl1"
                       : length == 32 ? "llvm.x86.avx2.pshuf.b"
                                      : "llvm.x86.avx512.pshuf.b.512",
                       type, {table, positions});
}

Value VectorBuilder::rarely(Value condition) {
  return LLVM::ExpectOp::create(*this, condition, zero(getI1Type()));
}

Value VectorBuilder::callIntrinsic(StringRef name, Type result,
                                   ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name),
                                       operands)
      .getResult(0);
}

/// Swaps the odd blocks of `size` lanes in `lhs` with the even ones in `rhs`.
/// Every ISA does that in one or two instructions.
std::pair<Value, Value> VectorBuilder::exchangeBlocks(Value lhs, Value rhs,
                                                      int64_t size) {
  int64_t length = getVectorType(lhs).getNumElements();
  return {shuffle(lhs, rhs, length,
                  [&](int64_t i) { return i & size ? length + i - size : i; }),
          shuffle(lhs, rhs, length,
                  [&](int64_t i) { return i & size ? length + i : i + size; })};
}

void VectorBuilder::transpose(MutableArrayRef<Value> rows) {
  for (size_t size = 1; size < rows.size(); size *= 2)
    for (size_t i : llvm::seq(rows.size()))
      if (!(i & size))
        std::tie(rows[i], rows[i + size]) =
            exchangeBlocks(rows[i], rows[i + size], size);
}

Value VectorBuilder::sumLanes(ArrayRef<Value> vectors) {
  // Merging in pairs leaves one vector whose lane i is a part of sum i % count.
  int64_t count = vectors.size();
  Values parts(vectors);
  for (int64_t size = 1; size < count; size *= 2) {
    for (int64_t i = 0; i < count; i += 2 * size) {
      auto [even, odd] = exchangeBlocks(parts[i], parts[i + size], size);
      parts[i] = arith::AddFOp::create(*this, even, odd);
    }
  }
  Value sums = parts.front();
  for (int64_t half = getVectorType(sums).getNumElements() / 2; half >= count;
       half /= 2) {
    Value low = shuffle(sums, sums, half, [](int64_t i) { return i; });
    Value high = shuffle(sums, sums, half, [&](int64_t i) { return half + i; });
    sums = arith::AddFOp::create(*this, low, high);
  }
  return sums;
}
