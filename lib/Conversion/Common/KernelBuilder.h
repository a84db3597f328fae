//===- KernelBuilder.h - Loops and indices for emitters -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_KERNELBUILDER_H
#define GLU_LIB_CONVERSION_COMMON_KERNELBUILDER_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"

namespace mlir::glu {

class KernelBuilder;

/// An index that is not negative. Its operators emit folded arithmetic at the
/// insertion point of the builder that made it.
class Index {
public:
  Index(KernelBuilder &builder, Value value)
      : builder(&builder), value(value) {}
  /// A constant. Emits nothing until it meets a value.
  Index(int64_t constant = 0) : constant(constant) {}

  std::optional<int64_t> getConstant() const;
  Value materialize(KernelBuilder &b) const;

  friend Index operator+(Index lhs, Index rhs);
  friend Index operator-(Index lhs, Index rhs);
  friend Index operator*(Index lhs, Index rhs);
  friend Index operator/(Index lhs, Index rhs);
  friend Index operator%(Index lhs, Index rhs);
  friend Index operator^(Index lhs, Index rhs);
  friend Index min(Index lhs, Index rhs);
  friend Index max(Index lhs, Index rhs);

private:
  template <typename OpT, typename Fold>
  static Index combine(Index lhs, Index rhs, Fold fold);

  KernelBuilder *builder = nullptr;
  Value value;
  int64_t constant = 0;
};

inline Index ceilDiv(Index lhs, Index rhs) { return (lhs + (rhs - 1)) / rhs; }
inline Index roundUp(Index lhs, Index rhs) { return ceilDiv(lhs, rhs) * rhs; }

/// The indices from `begin` up to, but without, `end`.
struct Interval {
  Index begin, end;

  Index size() const { return end - begin; }

  /// Part `index` of `count` nearly equal parts.
  Interval split(Index index, Index count) const {
    return {begin + size() * index / count,
            begin + size() * (index + 1) / count};
  }
};

/// An element of a one-dimensional memref.
struct Pointer {
  Value buffer;
  Index offset;

  Pointer operator+(Index elements) const {
    return {buffer, offset + elements};
  }
  Type getElementType() const {
    return cast<MemRefType>(buffer.getType()).getElementType();
  }
};

/// A memref as its first element and its strides.
struct StridedPointer {
  Pointer origin;
  SmallVector<Index> sizes, strides;
};

/// Lets an emitter read like the kernel that it emits.
class KernelBuilder : public ImplicitLocOpBuilder {
public:
  explicit KernelBuilder(Operation *before)
      : ImplicitLocOpBuilder(before->getLoc(), before) {}

  Index index(OpFoldResult value);
  Index toIndex(Value integer);
  Value value(Index index) { return index.materialize(*this); }

  Value less(Index lhs, Index rhs);
  Value lessOrEqual(Index lhs, Index rhs);
  Value equal(Index lhs, Index rhs);
  Value both(Value lhs, Value rhs);
  Index select(Value condition, Index ifTrue, Index ifFalse);

  using Values = SmallVector<Value>;

  void loop(Interval range, Index step, function_ref<void(Index)> body);
  /// A loop that carries values from each iteration to the next.
  Values loop(Interval range, Index step, ValueRange initial,
              function_ref<Values(Index, ValueRange)> body);
  /// Cuts `range` into pieces of `size`; the last may be shorter.
  void forEachPiece(Interval range, Index size,
                    function_ref<void(Interval)> body);
  /// A loop whose body returns the next index.
  void advance(Interval range, function_ref<Index(Index)> body);
  void parallel(Index count, function_ref<void(Index)> body);

  /// Branches. Only the live side is emitted if `condition` is constant.
  void when(Value condition, function_ref<void()> ifTrue,
            function_ref<void()> ifFalse = nullptr);
  Values choose(Value condition, function_ref<Values()> ifTrue,
                function_ref<Values()> ifFalse);
  /// Branches to `body` for the first of the rising `sizes` that is at least
  /// `wanted`, or else for the last.
  Values chooseLeast(ArrayRef<int64_t> sizes, Index wanted,
                     function_ref<Values(int64_t)> body);

  Value zero(Type type);

  /// Cache-line aligned memory that lasts until the function returns.
  Pointer allocateOnStack(int64_t count, Type elementType);
  StridedPointer flatten(Value memref);
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_KERNELBUILDER_H
