//===- Dataflow.h - The ops that fusion sees through ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DATAFLOW_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DATAFLOW_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"
#include "llvm/ADT/SetVector.h"

namespace mlir {
class RewriterBase;
} // namespace mlir

namespace mlir::glu {

/// The transparent ops that the results of some seed ops flow through.
struct Cone {
  /// The seeds and those ops, in program order.
  llvm::SetVector<Operation *> ops;
  /// The values, in program order, through which all earlier ones flow. What
  /// comes before an exit is dead once the exit is replaced.
  SmallVector<Value> exits;
  /// The user that ended the cone, if one did.
  Operation *obstacle = nullptr;
};

/// Answers questions about a module while it is being rewritten. Each costs a
/// bounded amount of work, which keeps fusion linear in the module's size.
class Dataflow {
public:
  /// The most ops in a cone.
  static constexpr unsigned kMaxConeSize = 256;

  /// Ops are erased through `rewriter`.
  Dataflow(Operation *module, RewriterBase &rewriter);

  /// Whether `op` stood in the module at the start, and still does.
  bool isOriginal(Operation *op) const { return positions.contains(op); }

  /// Both ops must be original, and stand in one block.
  bool isBefore(Operation *lhs, Operation *rhs) const {
    return positions.at(lhs) < positions.at(rhs);
  }

  /// Whether `op` is elementwise, only moves elements, or calls a function made
  /// of such ops.
  bool isTransparent(Operation *op);

  /// Whether `op` calls a function that has no effects.
  bool isPureCall(Operation *op);

  /// Whether `value` is one number throughout, known at compile time.
  bool isConstant(Value value, unsigned depth = 0);

  /// The only block of the function that `op` calls, or null.
  Block *getCalleeBody(Operation *op);

  /// The seeds must stand in one block.
  Cone growCone(ArrayRef<Operation *> seeds);

  /// Erases those of `ops` whose elements nobody reads, and what that leaves
  /// unread in turn.
  void eraseUnread(ArrayRef<Operation *> ops);

  /// Lets `eraseUnread` erase `op` with its asserts, which another op has taken
  /// over.
  void waiveAsserts(Operation *op) { waived.insert(op); }

  /// Erases the private functions whose last call `eraseUnread` erased.
  void eraseUncalled();

private:
  bool isTransparentCall(Operation *call, Block *body);

  Operation *module;
  RewriterBase &rewriter;
  SymbolTableCollection symbols;
  /// `isBeforeInBlock` would renumber a whole block after each rewrite.
  DenseMap<Operation *, size_t> positions;
  DenseMap<Block *, bool> transparentBodies, pureBodies;
  DenseSet<Operation *> waived;
  llvm::SetVector<Operation *> formerCallees;
};

/// Whether `op` computes a number from numbers, or does so for each element of
/// its tensors, and is safe to run on any input.
bool isArithmetic(Operation *op);

/// Whether `use` needs the elements of a tensor, and not only a size.
bool readsElements(OpOperand &use);

/// The use that reads the elements of `value`, if there is exactly one.
OpOperand *findOnlyRead(Value value);

/// Whether two values are one, or come from repeats of the same few ops.
bool isSameValue(Value lhs, Value rhs, unsigned depth = 0);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_DATAFLOW_H
