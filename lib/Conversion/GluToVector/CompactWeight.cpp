//===- CompactWeight.cpp - Floats in 12 bits, without loss ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CompactWeight.h"

#include "../Common/Matrix.h"
#include "../Common/Number.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::glu;
using Values = KernelBuilder::Values;

constexpr int64_t kPacketRegisters = 4, kSlotRegisters = 3;
constexpr int64_t kMagnitudes = 128, kWindow = 8;
constexpr int32_t kHighHalf = 0xffff0000;
/// Every ISA interleaves bytes within blocks of this many.
constexpr int64_t kBlockBytes = 16;

CompactWeight::CompactWeight(VectorBuilder &b, const Weight &weight,
                             DotStep dot)
    : b(b), dot(dot), origin(b.flatten(weight.value).origin),
      panels(weight.getType().getDimSize(0)),
      panelVectors(weight.getType().getDimSize(2) / dot.lanes),
      panelPackets(
          llvm::divideCeilSigned(weight.getStaticFeatures(), kCompactFeatures) *
          panelVectors) {}

//===----------------------------------------------------------------------===//
// Places
//===----------------------------------------------------------------------===//

int64_t CompactWeight::getRegisterElements() const {
  return dot.lanes * 32 / origin.getElementType().getIntOrFloatBitWidth();
}

Index CompactWeight::toEncoded(Index elements) const {
  return elements * (kSlotRegisters * getRegisterElements()) /
         (kCompactFeatures * dot.lanes);
}

Pointer CompactWeight::getSlot(Index feature, Index unit) const {
  Index vector = unit / dot.lanes;
  Index first = vector / panelVectors * panelPackets + vector % panelVectors;
  int64_t slot = kSlotRegisters * getRegisterElements();
  return origin + first * slot +
         feature * (panelVectors * slot / kCompactFeatures);
}

Pointer CompactWeight::getException(Index position) const {
  return origin + (position * kPacketRegisters +
                   panels * panelPackets * kSlotRegisters) *
                      getRegisterElements();
}

Pointer CompactWeight::getTag() const {
  return origin + panels * panelPackets * kCompactFeatures * dot.lanes;
}

Index CompactWeight::getExceptionLimit(Index panelCount) const {
  // They may take back half of what the slots save.
  int64_t saved =
      kCompactFeatures * dot.lanes / getRegisterElements() - kSlotRegisters;
  return panelCount * panelPackets * saved / (2 * kPacketRegisters);
}

Value CompactWeight::loadWords(Pointer first, int64_t count) {
  return b.bitcast(b.load(first, count * getRegisterElements() / dot.lanes),
                   b.getI32Type());
}

void CompactWeight::storeBits(Value vector, Pointer to) {
  b.store(b.bitcast(vector, to.getElementType()), to);
}

//===----------------------------------------------------------------------===//
// The tag
//===----------------------------------------------------------------------===//

Value CompactWeight::loadTag() {
  return vector::ExtractOp::create(b, loadWords(getTag(), 1), 0);
}

void CompactWeight::storeTag(Value tag) {
  storeBits(b.splat(tag, 1), getTag());
}

Value CompactWeight::getPlainTag() {
  return arith::ConstantIntOp::create(b, -1, 32);
}

Value CompactWeight::isEncoded(Value tag) {
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, tag, getPlainTag());
}

Value CompactWeight::chooseTag(const Weight &source) {
  // Enough to see the one weight in 10,000 that lies outside a good window.
  constexpr int64_t kSampleRows = 128, kSampleColumns = 256;
  Matrix matrix = Matrix::ofWeight(b, source);
  if (source.layout.getOrder() == Order::InOut)
    matrix = matrix.transposed();
  Pointer counts = b.allocateOnStack(kMagnitudes, b.getI32Type());
  b.store(b.zero(VectorType::get(kMagnitudes, b.getI32Type())), counts);
  int64_t shift = matrix.getElementType().getIntOrFloatBitWidth() - 8;
  b.loop({0, matrix.rows.size}, max(matrix.rows.size / kSampleRows, 1),
         [&](Index row) {
           b.loop(
               {0, min(matrix.columns.size, kSampleColumns)}, 1,
               [&](Index column) {
                 Number high =
                     Number(b, b.loadScalar(matrix.at(row, column))).bits() >>
                     shift;
                 Pointer count = counts + b.toIndex(high & (kMagnitudes - 1));
                 b.storeIndex(b.loadIndex(count) + 1, count);
               });
         });

  // The count of a window, then its position, in one number.
  Values best = b.loop(
      {0, kMagnitudes - kWindow + 1}, 1, b.value(0),
      [&](Index lowest, ValueRange before) {
        Index inside = b.toIndex(vector::ReductionOp::create(
            b, vector::CombiningKind::ADD, b.load(counts + lowest, kWindow)));
        return Values{
            b.value(max(b.index(before[0]), inside * kMagnitudes + lowest))};
      });
  return b.toInteger(b.index(best[0]) % kMagnitudes, b.getI32Type());
}

//===----------------------------------------------------------------------===//
// Packets
//===----------------------------------------------------------------------===//

/// The bytes of `low` and `high` in turns, from one half of each block.
static Value interleave(VectorBuilder &b, Value low, Value high, int64_t half) {
  int64_t length = cast<VectorType>(low.getType()).getNumElements();
  return b.shuffle(low, high, length, [&](int64_t i) {
    return i % 2 * length + i / kBlockBytes * kBlockBytes +
           (half * kBlockBytes + i % kBlockBytes) / 2;
  });
}

/// Undoes that for both halves: gives `low` if `byte` is 0, and `high` if it
/// is 1.
static Number separate(VectorBuilder &b, Value first, Value second,
                       int64_t byte) {
  int64_t length = cast<VectorType>(first.getType()).getNumElements();
  return {b, b.shuffle(first, second, length, [&](int64_t i) {
            int64_t inBlock = i % kBlockBytes * 2;
            return inBlock / kBlockBytes * length +
                   i / kBlockBytes * kBlockBytes + inBlock % kBlockBytes + byte;
          })};
}

static Value isZero(VectorBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  Value set =
      arith::CmpIOp::create(b, arith::CmpIPredicate::ne, vector, b.zero(type));
  Number any(b, vector::ReductionOp::create(b, vector::CombiningKind::OR, set));
  return any.apply<arith::XOrIOp>(1);
}

Index CompactWeight::encode(const WeightView &from, Index feature, Index unit,
                            Value tag, Index exception, Index limit) {
  Type i8 = b.getI8Type(), i32 = b.getI32Type();
  auto loadStep = [&](int64_t step) {
    return Number(
        b, b.bitcast(from.at(step, 0).loadOperand(dot.operandType), i32));
  };
  Number lost(b, b.zero(VectorType::get(dot.lanes, i32)));
  Values packet;
  for (int64_t step = 0; step < kCompactFeatures; step += 2) {
    Number pairs = loadStep(step);
    if (dot.depth == 1) {
      Number odd = loadStep(step + 1);
      lost = lost | (pairs | odd) << 16;
      pairs = pairs.apply<arith::ShRUIOp>(16) | odd;
    }
    packet.push_back(b.bitcast(pairs, i8));
  }

  Pointer slot = getSlot(feature, unit);
  Number lowest(b,
                b.splat(Number(b, tag).to<arith::TruncIOp>(i8), 4 * dot.lanes));
  Number codes = lowest.like(0), outside = codes;
  for (int64_t half : {0, 1}) {
    Value first = packet[2 * half], second = packet[2 * half + 1];
    storeBits(separate(b, first, second, 0),
              slot + (1 + half) * getRegisterElements());
    Number high = separate(b, first, second, 1);
    Number magnitude = (high & (kMagnitudes - 1)) - lowest;
    outside = outside | (magnitude & -kWindow);
    codes = codes | (magnitude | ((high >> 4) & kWindow)) << 4 * half;
  }
  storeBits(codes, slot);

  Value firstWord = vector::ExtractOp::create(b, b.bitcast(codes, i32), 0);
  Value isUnmarked = arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                           firstWord, b.zero(i32));
  Value fits = b.both(isZero(b, outside), isUnmarked);
  Values next = b.choose(
      fits, [&] { return Values{b.value(exception)}; },
      [&] {
        b.when(b.less(exception, limit), [&] {
          storeBits(vector::FromElementsOp::create(
                        b, VectorType::get(2, i32),
                        {b.zero(i32), b.toInteger(exception, i32)}),
                    slot);
          for (auto [position, pairs] : llvm::enumerate(packet))
            storeBits(pairs, getException(exception) +
                                 position * getRegisterElements());
        });
        return Values{b.value(exception + 1)};
      });
  return b.select(isZero(b, lost), b.index(next[0]), limit);
}

Value CompactWeight::getHighBytes(Value tag) {
  SmallVector<uint8_t> bytes;
  for (int64_t code : llvm::seq(2 * kWindow))
    bytes.push_back(code / kWindow * kMagnitudes + code % kWindow);
  Number lowest = Number(b, tag).to<arith::TruncIOp>(b.getI8Type());
  return Number(b, b.createByteTable(bytes, 4 * dot.lanes)) +
         Number(b, b.splat(lowest, 4 * dot.lanes));
}

Values CompactWeight::decode(Index feature, Index unit, Value highBytes) {
  Pointer slot = getSlot(feature, unit);
  auto loadRegister = [&](Pointer first, int64_t position) {
    return Number(
        b, loadWords(first + position * getRegisterElements(), dot.lanes));
  };
  auto loadField = [&](int64_t field) {
    return b.toIndex(vector::ExtractOp::create(
        b, loadWords(slot + field * getRegisterElements() / dot.lanes, 1), 0));
  };
  auto loadException = [&] {
    Pointer first = getException(loadField(1));
    Values packet;
    for (int64_t position : llvm::seq(kPacketRegisters)) {
      packet.push_back(loadRegister(first, position));
      // They lie in the order of their use, but too far apart in time for the
      // hardware.
      b.prefetch(first +
                 (2 * kPacketRegisters + position) * getRegisterElements());
    }
    return packet;
  };
  auto expandSlot = [&] {
    Type i8 = b.getI8Type();
    Values packet;
    for (int64_t half : {0, 1}) {
      Number codes =
          loadRegister(slot, 0).apply<arith::ShRUIOp>(4 * half) & 0x0f0f0f0f;
      Value high = b.lookUpBytes(highBytes, b.bitcast(codes, i8));
      Value low = b.bitcast(loadRegister(slot, 1 + half), i8);
      for (int64_t quarter : {0, 1})
        packet.push_back(
            b.bitcast(interleave(b, low, high, quarter), b.getI32Type()));
    }
    return packet;
  };

  return b.choose(b.rarely(b.equal(loadField(0), 0)), loadException,
                  expandSlot);
}

Value CompactWeight::getOperand(ValueRange packet, int64_t feature) {
  Number pairs(b, packet[feature / 2]);
  if (dot.depth == 2)
    return b.bitcast(pairs, dot.operandType);
  return (feature % 2 ? pairs & kHighHalf : pairs << 16).asF32();
}

void CompactWeight::storeOperand(Value operand, const WeightView &to) {
  Value stored = b.bitcast(operand, to.getElementType());
  // A bf16 that was widened is the high half of its f32.
  if (to.getElementType() != dot.operandType)
    stored = b.shuffle(stored, stored, dot.lanes,
                       [](int64_t lane) { return 2 * lane + 1; });
  b.store(stored, to.getOrigin());
}
