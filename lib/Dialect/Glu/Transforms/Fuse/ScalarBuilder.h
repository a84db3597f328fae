//===- ScalarBuilder.h - The arithmetic of a region -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SCALARBUILDER_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SCALARBUILDER_H

#include "mlir/IR/Builders.h"

namespace mlir::glu {

/// The result of `op`, or that of an equal op, in which case `op` is erased.
Value deduplicate(Operation *op);

/// Collects scalar ops in a block outside the module. Narrow floats become f32,
/// constants fold, and repeated ops become one, so that equal expressions are
/// equal values.
class ScalarBuilder {
public:
  explicit ScalarBuilder(Location loc);

  /// Returns the new argument, widened.
  Value addArgument(Type type);
  Value getConstant(TypedAttr attr);
  Value getConstant(float value) {
    return getConstant(builder.getF32FloatAttr(value));
  }

  /// The arithmetic `op` on other operands. Null if f32 would change its
  /// meaning.
  Value apply(Operation *op, ValueRange operands);

  template <typename OpT, typename... Args>
  Value create(Args... args) {
    return deduplicate(OpT::create(builder, args...));
  }

  /// A float constant in the type in which the program wrote it, or null.
  FloatAttr getWritten(Value value) const {
    return dyn_cast_if_present<FloatAttr>(written.lookup(value));
  }
  /// Whether `value` is `exact`, rounded to the type in which it was written.
  bool isRounded(Value value, double exact) const;

  /// The positions of the arguments that `result` depends on.
  SmallVector<unsigned> getUsedArguments(Value result) const;

  /// A region body on the arguments at `positions` that yields `result` as a
  /// `type`.
  std::unique_ptr<Block> extract(ArrayRef<unsigned> positions, Value result,
                                 Type type) const;

private:
  DenseSet<Value> getNeeded(Value result) const;

  std::unique_ptr<Block> block;
  ImplicitLocOpBuilder builder;
  DenseMap<Attribute, Value> constants;
  DenseMap<Value, Attribute> written;
};

/// `value` with the named activation that its last op completes, if any.
Value nameActivation(ScalarBuilder &scalars, Value value);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_SCALARBUILDER_H
