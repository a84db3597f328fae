//===- Blocks.h - What every planner asks of a block ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_BLOCKS_H
#define GLU_SCHEDULE_BLOCKS_H

#include "glu/Dialect/Glu/IR/GluOps.h"

namespace mlir::glu {

/// The number of tokens, if it is static.
inline std::optional<int64_t> getStaticTokens(BlockOpInterface op) {
  ArrayRef<int64_t> leading = op.getInputType().getShape().drop_back();
  if (ShapedType::isDynamicShape(leading))
    return std::nullopt;
  return ShapedType::getNumElements(leading);
}

/// The element type of the tokens as each projection receives them.
inline SmallVector<Type, 2> getInputTypes(BlockOpInterface op) {
  SmallVector<Type, 2> types{op.getInputType().getElementType()};
  for (const Projection &projection : op.getProjections())
    types.push_back(projection.getYielded().getType());
  types.pop_back();
  return types;
}

} // namespace mlir::glu

#endif // GLU_SCHEDULE_BLOCKS_H
