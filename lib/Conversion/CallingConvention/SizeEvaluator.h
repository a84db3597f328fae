//===- SizeEvaluator.h - Compute sizes ahead of a function ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_CALLINGCONVENTION_SIZEEVALUATOR_H
#define GLU_LIB_CONVERSION_CALLINGCONVENTION_SIZEEVALUATOR_H

#include "Convention.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace mlir::glu {

/// Computes values of a function from its arguments alone, without reading a
/// buffer, by cloning what they depend on to the insertion point of a builder.
class SizeEvaluator {
public:
  SizeEvaluator(KernelBuilder &b, ValueRange from, ValueRange to) : b(b) {
    clones.map(from, to);
  }

  /// Null if `value` depends on memory or on a loop. A memref has the
  /// right sizes, but no data.
  Value evaluate(Value value);

  /// The most bytes that `alloc` asks for. Fails the call if that overflows.
  FailureOr<Index> evaluateBytes(memref::AllocOp alloc);

private:
  void clone(Value value, ArrayRef<Value> inputs);
  /// `size` or a limit of it; null if there is none.
  Value evaluateBound(OpFoldResult size);

  KernelBuilder &b;
  IRMapping clones;
  DenseSet<Value> unknown;
  /// For each type and list of dynamic sizes, so that layers share one check.
  std::map<SmallVector<const void *>, Index> bytesByShape;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_CALLINGCONVENTION_SIZEEVALUATOR_H
