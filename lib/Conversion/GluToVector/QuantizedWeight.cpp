//===- QuantizedWeight.cpp - The decoder of quantized weights -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QuantizedWeight.h"

#include "../Common/Matrix.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::glu;

/// The i32 that has `byte` four times.
static int32_t inEachByte(uint32_t byte) { return byte * 0x01010101U; }

Number glu::extractFromBytes(Number words, int64_t shift, int64_t width) {
  return words.apply<arith::ShRUIOp>(shift) & inEachByte((1 << width) - 1);
}

//===----------------------------------------------------------------------===//
// CodeReader
//===----------------------------------------------------------------------===//

WeightView CodeReader::viewBytes(VectorBuilder &b, const Weight &weight,
                                 int64_t lanes) {
  return {b, weight.getCodes(), {b.getI8Type(), lanes, kQuadFeatures}};
}

int64_t CodeReader::getPacketBytes(const Weight &weight) {
  QuantizationAttr quantization = weight.getQuantization();
  return weight.layout.isPanels() ? quantization.getBits() * kQuadFeatures
                                  : kPacketFeatures / quantization.getPerByte();
}

Value CodeReader::loadQuad(VectorBuilder &b, Index packet, int64_t quad) const {
  QuantizationAttr quantization = layout.getQuantization();
  int64_t bits = quantization.getBits();
  auto loadWord = [&](int64_t packetWords, int64_t word) {
    Value operand = bytes.at((packet * packetWords + word) * kQuadFeatures, 0)
                        .loadOperand(b.getI8Type());
    return Number(b, b.bitcast(operand, b.getI32Type()));
  };

  if (layout.isPanels()) {
    std::optional<Number> codes;
    for (BitPlane plane : getBitPlanes(bits)) {
      Number field = extractFromBytes(loadWord(bits, plane.getWord(quad)),
                                      plane.getShift(quad), plane.width)
                     << plane.firstBit;
      codes = codes ? *codes | field : field;
    }
    return *codes;
  }

  constexpr int64_t kQuads = kPacketFeatures / kQuadFeatures;
  int64_t perByte = quantization.getPerByte();
  Number word = loadWord(kQuads / perByte, quad / perByte);
  if (perByte == 2) {
    // Spreads four neighbouring halves over the bytes.
    word = word.apply<arith::ShRUIOp>(quad % 2 * 16) & 0xffff;
    word = (word | word << 8) & 0x00ff00ff;
    word = word | word << 4;
  }
  return extractFromBytes(word, 0, bits)
      .apply<arith::XOrIOp>(inEachByte(quantization.getSignBit()));
}

//===----------------------------------------------------------------------===//
// Tiles
//===----------------------------------------------------------------------===//

QuantizedWeight::QuantizedWeight(VectorBuilder &b, const Weight &weight,
                                 const Geometry &geometry)
    : b(b), weight(weight), geometry(geometry),
      integers(IntegerCodes::get(weight.getQuantization())) {
  QuantizationAttr quantization = weight.getQuantization();
  if (!integers) {
    ArrayRef<float> entries = quantization.getTable();
    floatTable = b.allocateOnStack(entries.size(), b.getF32Type());
    auto type = VectorType::get(entries.size(), b.getF32Type());
    b.store(arith::ConstantOp::create(b, DenseElementsAttr::get(type, entries)),
            floatTable);
  }

  for (auto [position, attr] : llvm::enumerate(quantization.getFactors())) {
    FactorTile &factor = factors.emplace_back();
    factor.matrix = weight.getFactor(position);
    factor.group = attr.getGroup();
    if (weight.layout.isPanels())
      continue;
    // A tile may start inside a group.
    factor.copiedGroups = attr.countGroups(geometry.tiling.getDepth()) + 1;
    factor.copy =
        b.allocateOnStack(factor.copiedGroups * geometry.getTileUnits(),
                          factor.matrix.getElementType());
  }
}

Index QuantizedWeight::FactorTile::getGroup(Index feature) const {
  // The last packet may reach past the last group.
  if (group % kPacketFeatures != 0)
    return min(feature / group, matrix.getStaticFeatures() - 1);
  return group ? feature / group : 0;
}

void QuantizedWeight::openFactor(FactorTile &factor, Interval features,
                                 Index firstUnit) {
  int64_t lanes = geometry.dot.lanes, units = weight.getStaticUnits();
  DotStep plain{factor.matrix.getElementType(), lanes, /*depth=*/1};
  factor.vectors.clear();
  if (weight.layout.isPanels()) {
    WeightView panels(b, factor.matrix, plain);
    for (int64_t vector : llvm::seq(getVectors()))
      factor.vectors.push_back(panels.at(
          0, min(firstUnit + vector * lanes, (units - 1) / lanes * lanes)));
    return;
  }

  Matrix source = Matrix::ofWeight(b, factor.matrix);
  factor.firstGroup = factor.getGroup(features.begin);
  Index groups = factor.getGroup(roundUp(features.end, kPacketFeatures) - 1) -
                 factor.firstGroup + 1;
  WeightView copy(b, factor.copy, factor.copiedGroups, plain);
  for (int64_t vector : llvm::seq(getVectors())) {
    factor.vectors.push_back(copy.at(0, vector * lanes));
    Pointer panel = factor.vectors.back().getOrigin();
    b.loop({0, lanes}, 1, [&](Index lane) {
      Index unit = min(firstUnit + vector * lanes + lane, units - 1);
      b.loop({0, groups}, 1, [&](Index group) {
        Value value = b.loadScalar(source.at(unit, factor.firstGroup + group));
        b.storeScalar(value, panel + group * lanes + lane);
      });
    });
  }
}

void QuantizedWeight::open(Interval features, Index firstUnit,
                           ArrayRef<WeightView> vectors) {
  firstFeature = features.begin;
  codes.clear();
  for (const WeightView &bytes : vectors)
    codes.push_back({weight.layout, bytes});
  for (FactorTile &factor : factors)
    openFactor(factor, features, firstUnit);
}

//===----------------------------------------------------------------------===//
// Decoding
//===----------------------------------------------------------------------===//

Value QuantizedWeight::loadIntegers(size_t vector, Index packet, int64_t quad) {
  Value quads = codes[vector].loadQuad(b, packet, quad);
  if (integers->table.empty())
    return quads;
  return b.bitcast(
      b.lookUpBytes(b.createByteTable(integers->table, 4 * geometry.dot.lanes),
                    b.bitcast(quads, b.getI8Type())),
      b.getI32Type());
}

Value QuantizedWeight::lookUpFloats(Value codes) {
  int64_t lanes = geometry.dot.lanes;
  auto type = VectorType::get(lanes, b.getF32Type());
  Value all = b.splat(arith::ConstantOp::create(b, b.getBoolAttr(true)), lanes),
        first = b.value(0);
  return vector::GatherOp::create(b, type, floatTable.buffer, first, codes, all,
                                  b.zero(type));
}

AffineTerms QuantizedWeight::loadTerms(size_t vector, Index feature,
                                       int64_t zero) {
  SmallVector<Value> values;
  for (const FactorTile &factor : factors) {
    Index group = factor.getGroup(firstFeature + feature) - factor.firstGroup;
    WeightView view = factor.vectors[vector].at(group, 0);
    values.push_back(view.loadOperand(factor.matrix.getElementType()));
    int64_t ahead =
        factor.group ? geometry.tiling.getPrefetch() / factor.group : 0;
    if (ahead != 0 && vector == 0 && weight.layout.isPanels())
      view.prefetchOperand(view.getFeatureStride() * ahead);
  }
  GroupTerms terms(b, weight.getQuantization(), values);
  if (zero == 0 && !terms.zero)
    return {terms.scale, terms.offset};

  Number shift =
      Number(b, b.zero(VectorType::get(geometry.dot.lanes, b.getF32Type())))
          .like(-zero);
  if (terms.zero)
    shift = shift - Number(b, terms.zero);
  if (terms.scale)
    shift = shift * Number(b, terms.scale);
  return {terms.scale, terms.offset ? shift + Number(b, terms.offset) : shift};
}

void QuantizedWeight::decode(Index packet,
                             function_ref<void(int64_t, ValueRange)> use) {
  int64_t zero =
      integers ? integers->zero : weight.getQuantization().getBiasedZero();
  SmallVector<AffineTerms> terms(getVectors());
  SmallVector<Value> quads(getVectors()), weights(getVectors());
  for (int64_t feature : llvm::seq(kPacketFeatures)) {
    int64_t quad = feature / kQuadFeatures, byte = feature % kQuadFeatures;
    for (size_t vector : llvm::seq(getVectors())) {
      if (feature % geometry.dot.block == 0)
        terms[vector] =
            loadTerms(vector, packet * kPacketFeatures + feature, zero);
      if (byte == 0)
        quads[vector] = integers ? loadIntegers(vector, packet, quad)
                                 : codes[vector].loadQuad(b, packet, quad);

      Number code =
          Number(b, quads[vector]).apply<arith::ShRUIOp>(8 * byte) & 0xff;
      Number number = integers ? code.to<arith::SIToFPOp>(b.getF32Type())
                               : Number(b, lookUpFloats(code));
      auto [scale, offset] = terms[vector];
      Number factor = scale ? Number(b, scale) : number.like(1);
      weights[vector] =
          offset ? fma(number, factor, Number(b, offset)) : number * factor;
    }
    use(feature, weights);
  }
}
