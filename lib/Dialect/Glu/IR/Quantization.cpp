//===- Quantization.cpp - The meaning of quantized weights ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/Quantization.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::glu;

SmallVector<BitPlane, 2> glu::getBitPlanes(int64_t bits) {
  SmallVector<BitPlane, 2> planes;
  for (int64_t done = 0; done < bits; done += planes.back().width)
    planes.push_back({int64_t(llvm::bit_floor<uint64_t>(bits - done)), done});
  return planes;
}

static Value toF32(ImplicitLocOpBuilder &b, Value value, bool isUnsigned) {
  auto vector = dyn_cast<VectorType>(value.getType());
  Type type = vector ? Type(vector.clone(b.getF32Type())) : b.getF32Type();
  if (value.getType() == type)
    return value;
  if (isa<FloatType>(getElementTypeOrSelf(value)))
    return arith::ExtFOp::create(b, type, value);
  if (isUnsigned)
    return arith::UIToFPOp::create(b, type, value);
  return arith::SIToFPOp::create(b, type, value);
}

GroupTerms::GroupTerms(ImplicitLocOpBuilder &b, QuantizationAttr quantization,
                       ValueRange factors) {
  for (auto [factor, stored] :
       llvm::zip_equal(quantization.getFactors(), factors)) {
    Value value = toF32(b, stored, factor.getIsUnsigned());
    if (factor.getRole() == Role::Zero) {
      zero = zero ? arith::AddFOp::create(b, zero, value) : value;
      continue;
    }
    Value &product = factor.getRole() == Role::Scale ? scale : offset;
    product = product ? arith::MulFOp::create(b, product, value) : value;
  }
}

Value glu::decodeWeight(ImplicitLocOpBuilder &b, QuantizationAttr quantization,
                        Value biased, const GroupTerms &terms,
                        function_ref<Value(Value)> lookUp) {
  Value weight = quantization.getTable()
                     ? lookUp(biased)
                     : toF32(b, biased, /*isUnsigned=*/false);
  if (int64_t zero = quantization.getBiasedZero())
    weight = arith::SubFOp::create(
        b, weight, arith::ConstantOp::create(b, b.getF32FloatAttr(zero)));
  if (terms.zero)
    weight = arith::SubFOp::create(b, weight, terms.zero);
  if (terms.scale)
    weight = arith::MulFOp::create(b, weight, terms.scale);
  if (terms.offset)
    weight = arith::AddFOp::create(b, weight, terms.offset);
  Type type = quantization.getResult();
  return type.isF32() ? weight : arith::TruncFOp::create(b, type, weight);
}
