//===- Outliner.h - Move ops into functions, sharing equal ones -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_OUTLINER_H
#define GLU_LIB_CONVERSION_COMMON_OUTLINER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// Moves ops into private functions of a module. Equal code gets one function,
/// so a model of equal layers is compiled once.
class Outliner {
public:
  explicit Outliner(Operation *module) : symbols(module) {}

  struct Outlined {
    func::FuncOp function;
    func::CallOp call;
    bool isNew;
  };

  /// Replaces `ops`, whose results nothing else uses, with a call. Its
  /// arguments are `leading`, then the other values that the ops use, except
  /// constants.
  Outlined outline(iterator_range<Block::iterator> ops, StringRef name,
                   ValueRange leading = {});
  Outlined outline(Operation *op, StringRef name, ValueRange leading = {}) {
    return outline({op->getIterator(), std::next(op->getIterator())}, name,
                   leading);
  }

  /// Outlines the ops that `emit` adds at the insertion point of `builder`.
  Outlined emitOutlined(OpBuilder &builder, StringRef name,
                        function_ref<void()> emit);

private:
  SymbolTable symbols;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp, 1>> functionsByHash;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_OUTLINER_H
