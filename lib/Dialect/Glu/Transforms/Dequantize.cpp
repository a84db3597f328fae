//===- Dequantize.cpp - Quantized weights as linalg -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dequantize.h"

#include "glu/Dialect/Glu/IR/Quantization.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// Writes one `linalg.generic` over the matrix, in the order of its codes.
class Dequantizer {
public:
  Dequantizer(ImplicitLocOpBuilder &b, const Weight &weight)
      : b(b), weight(weight), quantization(weight.getQuantization()),
        result(LayoutAttr::get(b.getContext(), weight.layout.isPanels()
                                                   ? Order::OutIn
                                                   : weight.layout.getOrder())),
        rank(2 + weight.isStacked()), unit(getLoop(result.getUnitDim())),
        feature(getLoop(result.getFeatureDim())) {}

  Weight emit();

private:
  AffineDimExpr getLoop(unsigned matrixDim) {
    return cast<AffineDimExpr>(b.getAffineDimExpr(rank - 2 + matrixDim));
  }
  void read(const Weight &operand, AffineExpr position);
  void readOperands();
  Value constant(int64_t value) {
    return arith::ConstantIntOp::create(b, value, 32);
  }
  Value extractBits(Value byte, int64_t width, int64_t run);
  Value emitBiasedCode(ValueRange bytes);

  ImplicitLocOpBuilder &b;
  const Weight &weight;
  QuantizationAttr quantization;
  LayoutAttr result;
  unsigned rank;
  AffineDimExpr unit, feature;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
};
} // namespace

/// Adds the input that has a unit's element at `position` of `operand`.
void Dequantizer::read(const Weight &operand, AffineExpr position) {
  SmallVector<AffineExpr> indices{position, position};
  if (operand.layout.isPanels()) {
    ArrayRef<int64_t> panel = operand.getType().getShape().take_back(2);
    indices = {unit.floorDiv(panel[0]), position.floorDiv(panel[1]),
               unit % panel[0], position % panel[1]};
  } else {
    indices[operand.layout.getUnitDim()] = unit;
  }
  if (weight.isStacked())
    indices.insert(indices.begin(), b.getAffineDimExpr(0));
  inputs.push_back(operand.value);
  maps.push_back(AffineMap::get(rank, 0, indices, b.getContext()));
}

void Dequantizer::readOperands() {
  int64_t bits = quantization.getBits();
  if (weight.layout.isPanels()) {
    AffineExpr quad = (feature % kPacketFeatures).floorDiv(kQuadFeatures);
    for (BitPlane plane : getBitPlanes(bits)) {
      AffineExpr word = feature.floorDiv(kPacketFeatures) * bits +
                        plane.firstBit + quad.floorDiv(8 / plane.width);
      read(weight.getCodes(), word * kQuadFeatures + feature % kQuadFeatures);
    }
  } else {
    read(weight.getCodes(), feature.floorDiv(quantization.getPerByte()));
  }
  for (auto [position, factor] : llvm::enumerate(quantization.getFactors()))
    read(weight.getFactor(position), factor.getGroup()
                                         ? feature.floorDiv(factor.getGroup())
                                         : b.getAffineConstantExpr(0));
}

/// The field of `width` bits that a byte has for this feature. Each `run`
/// features take the next.
Value Dequantizer::extractBits(Value byte, int64_t width, int64_t run) {
  Value bits = arith::ExtUIOp::create(b, b.getI32Type(), byte);
  if (run != 0 && width < 8) {
    Value field = arith::IndexCastOp::create(
        b, b.getI32Type(), linalg::IndexOp::create(b, feature.getPosition()));
    field = b.createOrFold<arith::DivUIOp>(field, constant(run));
    field = arith::RemUIOp::create(b, field, constant(8 / width));
    bits = arith::ShRUIOp::create(
        b, bits, arith::MulIOp::create(b, field, constant(width)));
  }
  return arith::AndIOp::create(b, bits, constant((1 << width) - 1));
}

Value Dequantizer::emitBiasedCode(ValueRange bytes) {
  int64_t bits = quantization.getBits();
  if (!weight.layout.isPanels()) {
    Value code =
        extractBits(bytes.front(), bits, /*run=*/quantization.getPerByte() - 1);
    return b.createOrFold<arith::XOrIOp>(code,
                                         constant(quantization.getSignBit()));
  }
  Value code = constant(0);
  for (auto [byte, plane] : llvm::zip_equal(bytes, getBitPlanes(bits))) {
    Value field = extractBits(byte, plane.width, kQuadFeatures);
    code = arith::OrIOp::create(
        b, code, arith::ShLIOp::create(b, field, constant(plane.firstBit)));
  }
  return code;
}

Weight Dequantizer::emit() {
  SmallVector<int64_t> shape(weight.getType().getShape().take_front(rank));
  shape[feature.getPosition()] = weight.getStaticFeatures();
  shape[unit.getPosition()] = weight.getStaticUnits();
  Value empty = tensor::EmptyOp::create(b, shape, weight.getElementType());
  if (llvm::is_contained(shape, 0))
    return {empty, result};

  readOperands();
  maps.push_back(b.getMultiDimIdentityMap(rank));
  auto lookUp = [&](Value code) -> Value {
    ArrayRef<float> entries = quantization.getTable();
    auto type = RankedTensorType::get(entries.size(), b.getF32Type());
    Value table =
        arith::ConstantOp::create(b, DenseElementsAttr::get(type, entries));
    return tensor::ExtractOp::create(
        b, table, Value(arith::IndexCastOp::create(b, b.getIndexType(), code)));
  };
  auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
    ValueRange stored = arguments.drop_back();
    size_t factors = weight.factors.size();
    Value code = emitBiasedCode(stored.drop_back(factors));
    GroupTerms terms(b, quantization, stored.take_back(factors));
    linalg::YieldOp::create(b,
                            decodeWeight(b, quantization, code, terms, lookUp));
  };
  SmallVector<utils::IteratorType> loops(rank, utils::IteratorType::parallel);
  return {linalg::GenericOp::create(b, empty.getType(), inputs, empty, maps,
                                    loops, buildBody)
              .getResult(0),
          result};
}

Weight glu::dequantize(ImplicitLocOpBuilder &b, const Weight &weight) {
  return Dequantizer(b, weight).emit();
}
