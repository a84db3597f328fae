//===- TileDecoder.cpp - From a stage's codes to a tile of floats ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileDecoder.h"

#include "../Common/Number.h"
#include "TileCopy.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

/// Every group is a multiple of this.
constexpr int64_t kRunFeatures = 16;

TileDecoder::TileDecoder(GpuBuilder &b, const GpuGeometry &geometry,
                         size_t matrix, SmallVector<Matrix, 0> factors,
                         Index firstUnit)
    : b(b),
      quantization(geometry.operands.getMatrices()[matrix].getQuantization()),
      codes(geometry.stored[matrix]), floats(geometry.matrices[matrix]),
      factors(std::move(factors)), firstUnit(firstUnit) {
  // Neighbouring threads take neighbouring lines, whose rows are in other
  // banks.
  int64_t count = floats.lines * floats.depth / kRunFeatures;
  for (int64_t first = 0; first < count; first += geometry.getThreads()) {
    Index run = b.thread() + first;
    runs.push_back({run % floats.lines, run / floats.lines * kRunFeatures,
                    b.less(count < geometry.getThreads() ? run : 0, count),
                    std::nullopt});
  }

  if (DenseF32ArrayAttr table = quantization.getTable())
    b.when(b.equal(b.thread(), 0), [&] {
      for (auto [code, entry] : llvm::enumerate(table.asArrayRef())) {
        Value value = arith::ConstantOp::create(b, b.getF32FloatAttr(entry));
        b.store(value, b.shared(floats.getEnd() + code * sizeof(float)));
      }
    });
}

void TileDecoder::loadFactors(Index firstFeature) {
  for (Run &run : runs) {
    // Past an edge any finite factor will do: those weights meet zeros, or
    // their sums are dropped.
    Values values;
    for (auto [factor, matrix] :
         llvm::zip_equal(quantization.getFactors(), factors)) {
      Index unit = min(firstUnit + run.line, matrix.rows.size - 1);
      Index group = factor.getGroup()
                        ? (firstFeature + run.feature) / factor.getGroup()
                        : 0;
      values.push_back(
          b.load(matrix.at(unit, min(group, matrix.columns.size - 1))));
    }
    run.terms.emplace(b, quantization, values);
  }
}

/// Each in the low bits of an i32.
Values TileDecoder::loadBytes(const Run &run, Index stage) {
  int64_t count = kRunFeatures / quantization.getPerByte();
  Index first = run.feature / quantization.getPerByte();
  Values bytes;
  if (codes.isTransposed) {
    for (int64_t byte : llvm::seq(count))
      bytes.push_back(arith::ExtUIOp::create(
          b, b.getI32Type(),
          b.load(b.shared(locate(codes, stage, run.line, first + byte)),
                 b.getI8Type())));
    return bytes;
  }
  Value words = b.load(b.shared(locate(codes, stage, run.line, first)),
                       VectorType::get(count / 4, b.getI32Type()));
  for (int64_t byte : llvm::seq(count))
    bytes.push_back(
        Number(b, LLVM::ExtractElementOp::create(b, words, b.i32(byte / 4))) >>
        (byte % 4 * 8));
  return bytes;
}

void TileDecoder::decode(Index stage) {
  auto lookUp = [&](Value code) {
    Index entry = b.index(
        Value(Number(b, code).to<arith::IndexCastUIOp>(b.getIndexType())));
    return b.load(b.shared(entry * sizeof(float) + floats.getEnd()),
                  b.getF32Type());
  };
  int64_t bits = quantization.getBits(), perByte = quantization.getPerByte();
  int64_t perChunk = kChunkBytes / getBytes(floats.elementType);

  for (const Run &run : runs) {
    b.when(run.exists, [&] {
      Values bytes = loadBytes(run, stage), weights;
      for (int64_t feature : llvm::seq(kRunFeatures)) {
        Number code = (Number(b, bytes[feature / perByte]) >>
                       (feature % perByte * bits)) &
                      ((1 << bits) - 1);
        weights.push_back(
            decodeWeight(b, quantization,
                         code.apply<arith::XOrIOp>(quantization.getSignBit()),
                         *run.terms, lookUp));
      }
      for (int64_t first = 0; first < kRunFeatures; first += perChunk) {
        Value chunk = b.toVector(ArrayRef(weights).slice(first, perChunk));
        b.store(chunk,
                b.shared(locate(floats, stage, run.line, run.feature + first)));
      }
    });
  }
}
