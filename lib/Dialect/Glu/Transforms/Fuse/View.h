//===- View.h - Tensors seen as tokens and units --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_VIEW_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_VIEW_H

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Value.h"

#include <bitset>

namespace mlir::glu {

class Dataflow;

/// The indices of `sum[b, t, u] = input[b, t, f] * weight[b, f, u]`.
enum class Axis : uint8_t { Batch, Token, Unit, Feature };
constexpr std::array kAxes{Axis::Batch, Axis::Token, Axis::Unit, Axis::Feature};
using Axes = SmallVector<Axis, 8>;

/// The `count` units of a tensor that are read: `offset + stride * u`.
struct Window {
  int64_t offset, stride, count;

  bool operator==(const Window &other) const {
    return std::tie(offset, stride, count) ==
           std::tie(other.offset, other.stride, other.count);
  }
};

/// Says which element of a tensor belongs to each batch, token, unit and
/// feature. An axis counts through the dimensions that bear its label, in
/// row-major order. The label of a dimension of size 1 means nothing.
///
/// Matching carries a view backwards from op to op, so that any chain of
/// transposes, broadcasts, reshapes and slices comes down to one.
struct View {
  /// A ranked tensor, or a scalar.
  Value value;
  /// One label for each dimension.
  Axes axes;
  std::optional<Window> window = std::nullopt;
  /// The axes along which the tensor's elements are repeated.
  std::bitset<kAxes.size()> repeats = {};
  /// How many consecutive batches share an element, as a token's choices share
  /// the token.
  int64_t run = 1;

  ArrayRef<int64_t> getShape() const;
  Type getElementType() const { return getElementTypeOrSelf(value); }
  /// The dimensions of `axis`, without those of size 1.
  SmallVector<int64_t> getDims(Axis axis) const;
  SmallVector<int64_t> getSizes(Axis axis) const;
  /// Their product, or `ShapedType::kDynamic`.
  int64_t getSize(Axis axis) const;
  bool has(Axis axis) const { return !getDims(axis).empty(); }
  bool isRepeated(Axis axis) const {
    return repeats[llvm::to_underlying(axis)];
  }
  /// Whether the dimensions stand as `order` lists their axes.
  bool isOrdered(ArrayRef<Axis> order) const;
  /// Whether `labels` mean the same for this tensor as `axes`.
  bool hasLabels(ArrayRef<Axis> labels) const;
  /// The view with `source` as its tensor. Fails if that contradicts `repeats`.
  std::optional<View> moveTo(Value source, Axes labels) const;

  bool operator==(const View &other) const {
    return value == other.value && hasLabels(other.axes) &&
           window == other.window && repeats == other.repeats &&
           run == other.run;
  }
};

/// The loops of a linalg op, labelled as the dimensions of a view are.
class LoopNest {
public:
  /// Makes `loop` the innermost so far of its axis. The loops of the result's
  /// dimensions come first, in order.
  void add(unsigned loop, Axis axis, int64_t size) {
    loops.push_back({loop, axis, size});
  }

  /// Carries `result` to an operand that is read through `map`. Fails unless
  /// the operand has all loops of an axis, in order, or none of them. Of the
  /// batch it may also have just the outer ones.
  std::optional<View> viewOperand(Dataflow &flow, View result, Value operand,
                                  AffineMap map) const;

private:
  struct Loop {
    unsigned position;
    Axis axis;
    int64_t size;
  };
  SmallVector<Loop> loops;
};

/// Carries `result` to an operand of the transparent op, other than a call,
/// that defines it. Fails if no view describes what is read there. The op may
/// also be a `Sum` of each run.
std::optional<View> viewOperand(Dataflow &flow, const View &result,
                                OpOperand &operand);

/// `view`, then the views of the same numbers before each op that only moved or
/// widened them.
SmallVector<View> getSources(Dataflow &flow, const View &view);

/// The source that is best to read in one of `orders`: it has the fewest axes,
/// then needs no transpose, then lies furthest back.
View pickSource(ArrayRef<View> sources, ArrayRef<Axes> orders);

/// The same for a weight, which glu ops take in either order.
inline View pickMatrix(ArrayRef<View> sources) {
  return pickSource(sources, {{Axis::Batch, Axis::Feature, Axis::Unit},
                              {Axis::Batch, Axis::Unit, Axis::Feature}});
}

/// Whether glu ops take tensors of `type`.
inline bool isKernelType(Type type) {
  return type.isF32() || type.isBF16() || type.isF16();
}

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_VIEW_H
