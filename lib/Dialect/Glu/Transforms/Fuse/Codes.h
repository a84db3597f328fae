//===- Codes.h - What a function of one byte takes it for -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CODES_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CODES_H

#include "Formula.h"

namespace mlir::glu {

/// The fields of `#glu.quantization` that turn a code into a number.
struct Codes {
  IntegerType type;
  int64_t zero = 0;
  DenseF32ArrayAttr table = {};

  bool operator==(const Codes &other) const {
    return type == other.type && zero == other.zero && table == other.table;
  }
};

/// Finds out how `number` depends on `byte` by trying every byte, so that it
/// does not matter which masks, shifts and casts spell it. An integer counts as
/// signed. The code must be in the low bits, or in the given half.
std::optional<Codes> matchCodes(Formula &formula, Value number, Value byte,
                                std::optional<unsigned> half);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CODES_H
