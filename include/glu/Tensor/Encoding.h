//===- Encoding.h - How a number lies in memory ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_ENCODING_H
#define GLU_TENSOR_ENCODING_H

#include "mlir/IR/Types.h"

namespace mlir::glu {

/// An element type of tensors and tensor files. Elements are read and written
/// in this machine's byte order, at any alignment.
struct Encoding {
  enum class Kind { Bool, Signed, Unsigned, Float, BFloat };

  Kind kind;
  unsigned bytes;

  /// Nothing for a type that host tensors cannot hold. Signless is signed.
  static std::optional<Encoding> get(Type elementType);

  bool operator==(Encoding other) const {
    return kind == other.kind && bytes == other.bytes;
  }
  bool isFloat() const { return kind == Kind::Float || kind == Kind::BFloat; }
  /// As NumPy has it: `float32`, `uint8`.
  std::string getName() const;

  /// Exact but for integers past 2^53.
  double load(const char *element) const;
  /// Rounds to the nearest float, ties to even. An integer must fit.
  void store(double value, char *element) const;

  /// An element as a 64-bit integer of the same signedness.
  uint64_t loadBits(const char *element) const;
  void storeBits(uint64_t bits, char *element) const;
};

} // namespace mlir::glu

#endif // GLU_TENSOR_ENCODING_H
