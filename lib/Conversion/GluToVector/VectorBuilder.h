//===- VectorBuilder.h - Vector accesses for the CPU emitter --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_VECTORBUILDER_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_VECTORBUILDER_H

#include "../Common/KernelBuilder.h"

namespace mlir::glu {

constexpr int64_t kCacheLineBytes = 64;

/// Up to one vector of elements, `stride` apart.
struct Run {
  Pointer first;
  Index stride;
  /// How many elements there are; nothing if they fill the vector.
  std::optional<Index> count;
};

class VectorBuilder : public KernelBuilder {
public:
  using KernelBuilder::KernelBuilder;

  Value loadScalar(Pointer from);
  void storeScalar(Value scalar, Pointer to);

  using KernelBuilder::select;
  Pointer select(Value condition, Pointer ifTrue, Pointer ifFalse);

  Value toInteger(Index index, Type type);
  /// An index that memory holds as an integer.
  Index loadIndex(Pointer from);
  void storeIndex(Index index, Pointer to);

  /// Heap memory that starts at a cache line.
  Value allocate(ArrayRef<Index> shape, Type elementType);

  Value load(Pointer from, int64_t length);
  void store(Value vector, Pointer to);

  /// Touch no element outside the run. Missing lanes are loaded as zero.
  Value load(const Run &from, int64_t length);
  void store(Value vector, const Run &to);

  /// Starts to fetch a line into the second-level cache. Never faults.
  void prefetch(Pointer address);

  Value splat(Value scalar, int64_t length);
  /// Widens to `elementType`, unless the vector has that type.
  Value widen(Value vector, Type elementType);
  /// The same bits, cut into elements of `elementType`.
  Value bitcast(Value vector, Type elementType);
  /// The vector whose lane i is lane `source(i)` of `lhs` followed by `rhs`.
  Value shuffle(Value lhs, Value rhs, int64_t length,
                function_ref<int64_t(int64_t)> source);

  /// A table of 16 entries as a register of `length` bytes, and its entries at
  /// each of such a register.
  Value createByteTable(ArrayRef<uint8_t> entries, int64_t length);
  Value lookUpBytes(Value table, Value positions);

  /// `condition`, with the hint that it seldom holds.
  Value rarely(Value condition);

  /// For instructions that no dialect has.
  Value callIntrinsic(StringRef name, Type result, ValueRange operands);

  /// Transposes a square of vectors.
  void transpose(MutableArrayRef<Value> rows);
  /// The vector whose lane i is the sum of `vectors[i]`. Their number is a
  /// power of two, and at most their length.
  Value sumLanes(ArrayRef<Value> vectors);

private:
  std::pair<Value, Value> exchangeBlocks(Value lhs, Value rhs, int64_t size);
  Value getMask(const Run &run, int64_t length);
  Value getLaneOffsets(const Run &run, int64_t length);
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_VECTORBUILDER_H
