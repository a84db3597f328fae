//===- Formula.h - The elements of a tensor as scalar arithmetic ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_FORMULA_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_FORMULA_H

#include "Position.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::glu {

/// One element of a tensor of the module, or one of its scalars. With no
/// source, it is the only index itself.
struct Read {
  Value source;
  SmallVector<Position> indices;
  /// Why the source is not written out as arithmetic, if that is worth telling.
  StringRef obstacle = {};

  /// The longest run of features over which this is sure to stay the same, or 0
  /// if it never changes with them.
  int64_t getRun() const;
  bool variesWith(Axis axis) const;
  /// The view that `locate` turns into these indices, if there is one. It
  /// counts rows unless this varies with the batch.
  std::optional<View> getView() const;
};

/// Scalar ops on reads, in a block outside the module. Constants fold and
/// repeated ops become one, as in a `ScalarBuilder`, but types stay as written.
class Formula {
public:
  explicit Formula(Location loc);

  Value read(Read read, Type type);
  Value getConstant(TypedAttr attr);
  /// The elementwise `op` on other operands, with a result of `type`.
  Value apply(Operation *op, ValueRange operands, Type type);
  template <typename OpT, typename... Args>
  Value create(Args... args) {
    return simplify(OpT::create(builder, args...));
  }

  ArrayRef<Read> getReads() const { return reads; }
  /// Null unless `value` is a read.
  const Read *getRead(Value value) const;
  /// The reads that `value` depends on, or in another block the arguments.
  static SmallVector<Value> getInputs(Value value);

  /// The values of `value` as `input` takes those of `samples`. Null if it
  /// depends on more, or does not fold.
  DenseElementsAttr tabulate(Value value, Value input,
                             DenseElementsAttr samples);

  /// Copies `value` from another block of scalar ops.
  Value import(Value value, function_ref<Value(BlockArgument)> getArgument);

  /// Computes `value` at the insertion point, from one scalar for each input.
  Value emit(OpBuilder &b, Value value, ValueRange inputs) const;

private:
  Value simplify(Operation *op);

  Block block;
  ImplicitLocOpBuilder builder;
  SmallVector<Read, 0> reads;
  DenseMap<Attribute, Value> constants;
};

/// The elements of a constant, or null. A resource is copied, if it has no more
/// than `limit`.
DenseElementsAttr getDense(Attribute constant, int64_t limit);

/// How an element depends on an index that is known only at run time. In the
/// reads behind it, that index counts as the batch.
struct Lookup {
  /// A value of the formula, below `count`.
  Value index;
  int64_t count = 0;
  /// What the ops on the way assert, as values of the formula, and those ops.
  SmallVector<Value, 2> conditions = {};
  SmallVector<Operation *, 1> asserters = {};
};

/// Writes the element of `tensor` at `indices` into `formula`. Follows it back
/// through arithmetic, views, concatenations, lookups in constant tables and
/// calls, and reads where it gets no further. Null if `tensor` has no such
/// element.
///
/// With `lookup`, it also follows gathers of units or features, and reads what
/// varies only with the tokens where a view describes it.
Value traceElement(Dataflow &flow, Formula &formula, Value tensor,
                   ArrayRef<Position> indices, Lookup *lookup = nullptr);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_FORMULA_H
