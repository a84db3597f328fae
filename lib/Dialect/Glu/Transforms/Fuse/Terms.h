//===- Terms.h - A weight as its code, zeros, scales and offsets ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_TERMS_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_TERMS_H

#include "Codes.h"
#include "Stage.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"

namespace mlir::glu {

/// A value of a formula that serves as a factor, in a type that glu ops take.
struct Term {
  Role role;
  Value value;
  bool isUnsigned = false;

  bool operator==(const Term &other) const {
    return role == other.role && value == other.value &&
           isUnsigned == other.isUnsigned;
  }
};

struct Terms {
  Codes codes;
  SmallVector<Term> factors = {};

  bool operator==(const Terms &other) const {
    return codes == other.codes && factors == other.factors;
  }
};

/// Brings `weight` into the form that `#glu.quantization` states. Its code is
/// in the read `byte`, as for `matchCodes`. Only roundings may change.
OrObstacle<Terms> matchTerms(Formula &formula, Value weight, Value byte,
                             std::optional<unsigned> half);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_TERMS_H
