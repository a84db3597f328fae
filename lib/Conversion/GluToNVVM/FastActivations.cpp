//===- FastActivations.cpp - Activations on special function units --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "FastActivations.h"

#include "../Common/Number.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;
namespace numbers = llvm::numbers;

/// 1 / (1 + 2^exponent), which is exactly 0 or 1 at the ends.
static Number logistic(Number exponent) {
  ImplicitLocOpBuilder &b = exponent.getBuilder();
  Number power(b, LLVM::CallIntrinsicOp::create(
                      b, b.getF32Type(),
                      b.getStringAttr("llvm.nvvm.ex2.approx.ftz.f32"),
                      Value(exponent))
                      .getResult(0));
  return (power + 1).apply<NVVM::RcpApproxFtzF32Op>();
}

static Number activate(Operation *op, Number x) {
  if (isa<SigmoidOp>(op))
    return logistic(x * -numbers::log2e);
  if (auto swish = dyn_cast<SwishOp>(op))
    return x *
           logistic(x * (-numbers::log2e * swish.getBeta().convertToDouble()));
  // The tanh GELU is x * sigmoid(2 * sqrt(2/pi) * (x + 0.044715 * x^3)).
  constexpr double kLinear =
      -numbers::log2e * 2 * numbers::sqrt2 * numbers::inv_sqrtpi;
  return x * logistic(x * fma(x * x, kLinear * 0.044715, kLinear));
}

Value glu::emitFastActivation(GpuBuilder &b, Operation *op,
                              const IRMapping &values) {
  if (!isa<SigmoidOp, SwishOp, GeluTanhOp>(op))
    return nullptr;
  Type type = op->getResult(0).getType();
  if (!isa<Float32Type, Float16Type, BFloat16Type>(type))
    return nullptr;
  Number result = activate(op, {b, b.toF32(values.lookup(op->getOperand(0)))});
  return type.isF32() ? result : result.to<arith::TruncFOp>(type);
}
