//===- Loops.h - The dimensions along which a block splits ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_LOOPS_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_LOOPS_H

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"

namespace mlir::glu {

/// A block as one loop nest: the dimensions of the tokens, the input's
/// features, the units of each projection and, in a mixture, the choices and
/// the experts.
class BlockLoops {
public:
  explicit BlockLoops(BlockOpInterface op);

  unsigned size() const { return op.getRouting() ? experts() + 1 : choices(); }
  unsigned features(unsigned projection) const { return tokens + projection; }
  unsigned units(unsigned projection) const { return features(projection + 1); }
  /// The features of the last projection.
  unsigned lastSum() const { return features(projections.size() - 1); }
  unsigned choices() const { return units(projections.size()); }
  unsigned experts() const { return choices() + 1; }

  /// What `loop` counts, for messages.
  StringRef getName(unsigned loop) const;
  SmallVector<utils::IteratorType> getIteratorTypes() const;
  /// For each operand and result, the loop that cuts each of its dimensions, or
  /// a constant if none does.
  SmallVector<AffineMap> getIndexingMaps() const;

  /// A sum can be shared out only if a single all-reduce finishes it.
  bool canSplit(unsigned loop) const {
    return loop != features(0) ||
           (loop == lastSum() && projections[0].weights.size() == 1);
  }

private:
  mutable BlockOpInterface op;
  SmallVector<Projection, 2> projections;
  unsigned tokens;
};

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_LOOPS_H
