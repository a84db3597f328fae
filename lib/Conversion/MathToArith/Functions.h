//===- Functions.h - Functions of f32 as plain arithmetic -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H
#define GLU_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H

#include "../Common/Number.h"

/// docs/numerics.md states the error of each.
namespace mlir::glu::expand {

Number exp(Number x);
Number exp2(Number x);
Number expm1(Number x);
Number log(Number x);
Number log2(Number x);
Number log1p(Number x);
Number tanh(Number x);
Number erf(Number x);
Number erfc(Number x);
Number rsqrt(Number x);

/// The error grows with the exponent; past these, libm is the better choice.
constexpr int64_t kMinExponent = -4, kMaxExponent = 8;
Number power(Number x, int64_t exponent);

/// Whether the constants that `swish` derives from `beta` are in range.
bool isOrdinaryBeta(double beta);

Number sigmoid(Number x);
Number swish(Number x, double beta);
Number gelu(Number x);
Number geluTanh(Number x);

} // namespace mlir::glu::expand

#endif // GLU_LIB_CONVERSION_MATHTOARITH_FUNCTIONS_H
