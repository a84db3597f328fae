//===- Int8Dot.cpp - Quantized weights times rounded tokens ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Int8Dot.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::glu;
using Values = KernelBuilder::Values;
using Field = TokenBlock::RecordField;

constexpr int64_t kLargestInput = 127;

/// NEON multiplies signed bytes, so large integers are taken down by this.
static int64_t getSignedShift(const IntegerCodes &codes, DotStep dot) {
  return dot.integerDot == IntegerDot::Neon && codes.largest > 127 ? 128 : 0;
}

void glu::roundToken(VectorBuilder &b, const TokenBlock &input, Index token,
                     ArrayRef<Weight> weights) {
  DotStep dot = input.geometry.dot;
  auto reduce = [&](vector::CombiningKind kind, Number vector) {
    return Number(b, vector::ReductionOp::create(b, kind, vector));
  };
  b.loop(
      {0, roundUp(input.features, kPacketFeatures)}, dot.block,
      [&](Index feature) {
        // Compared as integers, a NaN is the largest, and so reaches the
        // result.
        Number x(b, b.load(input.at(token, feature), dot.block));
        Number largest =
            reduce(vector::CombiningKind::MAXUI, abs(x).bits()).asF32();
        Number inverse = select(largest < 0x1p-120, 0,
                                largest.like(kLargestInput) / largest);

        // Adding this rounds to an integer, and leaves it in the low bits.
        constexpr float kShift = 0x1.8p23f;
        Number codes =
            fma(x, Number(b, b.splat(inverse, dot.block)), kShift).bits() -
            llvm::bit_cast<int32_t>(kShift);
        Pointer record = input.atRecord(token, feature);
        b.store(
            b.bitcast(codes.to<arith::TruncIOp>(b.getI8Type()), b.getI32Type()),
            record + Field::Codes);

        Number scale = largest * (1.0 / kLargestInput);
        Number sum = reduce(vector::CombiningKind::ADD, codes);
        b.storeScalar(scale.bits(), record + Field::Scale);
        b.storeScalar((sum.to<arith::SIToFPOp>(b.getF32Type()) * scale).bits(),
                      record + Field::Sum);
        for (auto [position, weight] : llvm::enumerate(weights)) {
          IntegerCodes integers = *IntegerCodes::get(weight.getQuantization());
          b.storeScalar(sum.apply<arith::MulIOp>(getSignedShift(integers, dot) -
                                                 integers.zero),
                        record + (Field::Starts + position));
        }
      });
}

namespace {
/// Sums the integer products of one block, for a register tile.
struct BlockDot {
  VectorBuilder &b;
  DotStep dot;
  const IntegerCodes &codes;
  int64_t quads;
  /// These give four bytes in each lane: each vector's integers for a quad, and
  /// a token's.
  function_ref<Values(int64_t)> loadWeights;
  function_ref<Value(int64_t, int64_t)> loadInput;

  void accumulate(MutableArrayRef<Value> sums) const;

private:
  using Step = function_ref<Value(Value, Value, Value)>;

  Value toBytes(Value words) const { return b.bitcast(words, b.getI8Type()); }
  void run(MutableArrayRef<Value> sums, int64_t firstQuad, int64_t endQuad,
           function_ref<Value(Number)> prepare, Step step) const;
  void accumulateInPairs(MutableArrayRef<Value> sums) const;
};
} // namespace

void BlockDot::run(MutableArrayRef<Value> sums, int64_t firstQuad,
                   int64_t endQuad, function_ref<Value(Number)> prepare,
                   Step step) const {
  for (int64_t quad : llvm::seq(firstQuad, endQuad)) {
    Values weights = loadWeights(quad);
    for (Value &weight : weights)
      weight = toBytes(prepare({b, weight}));
    for (int64_t token : llvm::seq(sums.size() / weights.size())) {
      Value input = toBytes(loadInput(token, quad));
      for (auto [sum, weight] :
           llvm::zip(sums.drop_front(token * weights.size()), weights))
        sum = step(sum, weight, input);
    }
  }
}

/// Without VNNI, x86 adds pairs of products in 16 bits. Such sums are widened
/// before they can overflow, and large integers go in two halves.
void BlockDot::accumulateInPairs(MutableArrayRef<Value> sums) const {
  bool isWide = dot.lanes == 16, isHalved = codes.largest > 127;
  auto pairs = VectorType::get(2 * dot.lanes, b.getI16Type());
  auto addPairs = [&](Value sum, Value weight, Value input) -> Value {
    Value products = b.callIntrinsic(isWide ? "llvm.x86.avx512.pmaddubs.w.512"
                                            : "llvm.x86.avx2.pmadd.ub.sw",
                                     pairs, {weight, input});
    return Number(b, sum) + Number(b, products);
  };

  int64_t largest = isHalved ? 15 : std::max<int64_t>(codes.largest, 1);
  int64_t safeQuads = INT16_MAX / (2 * largest * kLargestInput);
  for (int64_t shift = 0; shift <= (isHalved ? 4 : 0); shift += 4) {
    auto takeHalf = [&](Number weight) -> Value {
      return isHalved ? (weight >> shift) & 0x0f0f0f0f : weight;
    };
    for (int64_t first = 0; first < quads; first += safeQuads) {
      Number zero(b, b.zero(pairs));
      Values narrow(sums.size(), zero);
      run(narrow, first, std::min(first + safeQuads, quads), takeHalf,
          addPairs);
      for (auto [sum, part] : llvm::zip_equal(sums, narrow))
        sum = Number(b, sum) +
              Number(b, b.callIntrinsic(isWide ? "llvm.x86.avx512.pmaddw.d.512"
                                               : "llvm.x86.avx2.pmadd.wd",
                                        sum.getType(),
                                        {part, zero.like(1 << shift)}));
    }
  }
}

void BlockDot::accumulate(MutableArrayRef<Value> sums) const {
  if (dot.integerDot == IntegerDot::Pairs)
    return accumulateInPairs(sums);
  StringRef name = dot.integerDot == IntegerDot::Neon ? "llvm.aarch64.neon.sdot"
                   : dot.lanes == 16 ? "llvm.x86.avx512.vpdpbusd.512"
                                     : "llvm.x86.avx512.vpdpbusd.256";
  auto prepare = [&](Number weight) -> Value {
    return getSignedShift(codes, dot)
               ? weight.apply<arith::XOrIOp>(int32_t(0x80808080))
               : weight;
  };
  run(sums, 0, quads, prepare, [&](Value sum, Value weight, Value input) {
    return b.callIntrinsic(name, sum.getType(), {sum, weight, input});
  });
}

Values glu::accumulateInt8(VectorBuilder &b, const TokenBlock &input,
                           const TokenTile &tile, Pointer records,
                           QuantizedWeight &weight, size_t position,
                           Index packet, ValueRange initial) {
  DotStep dot = input.geometry.dot;
  size_t vectors = weight.getVectors();
  Values sums(initial);
  for (int64_t first = 0; first < kPacketFeatures; first += dot.block) {
    auto loadField = [&](int64_t row, int64_t field) {
      Pointer record = records + tile.getOffset(row) * input.getRecordPitch() +
                       first / dot.block * input.getRecordWords();
      return Number(b, b.splat(b.loadScalar(record + field), dot.lanes));
    };
    auto loadWeights = [&](int64_t quad) {
      Values quads;
      for (size_t vector : llvm::seq(vectors))
        quads.push_back(
            weight.loadIntegers(vector, packet, first / kQuadFeatures + quad));
      return quads;
    };
    auto loadInput = [&](int64_t row, int64_t quad) -> Value {
      return loadField(row, Field::Codes + quad);
    };

    // Starting from the record's value takes the integers' zero off for free.
    Values integers;
    for (size_t i : llvm::seq(sums.size()))
      integers.push_back(loadField(i / vectors, Field::Starts + position));
    BlockDot{
        b,           dot,      *weight.getIntegers(), dot.block / kQuadFeatures,
        loadWeights, loadInput}
        .accumulate(integers);

    SmallVector<AffineTerms> terms;
    for (size_t vector : llvm::seq(vectors))
      terms.push_back(weight.loadTerms(vector, packet * kPacketFeatures + first,
                                       /*zero=*/0));
    for (auto [i, sum] : llvm::enumerate(sums)) {
      auto [scale, offset] = terms[i % vectors];
      Number factor = loadField(i / vectors, Field::Scale).asF32();
      if (scale)
        factor = factor * Number(b, scale);
      sum = fma(Number(b, integers[i]).to<arith::SIToFPOp>(b.getF32Type()),
                factor, Number(b, sum));
      if (offset)
        sum = fma(loadField(i / vectors, Field::Sum).asF32(), Number(b, offset),
                  Number(b, sum));
    }
  }
  return sums;
}
