//===- Split.h - How a grid shares out a block ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_SPLIT_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_SPLIT_H

#include "Loops.h"
#include "mlir/Dialect/Shard/Interfaces/ShardingInterface.h"

namespace mlir::glu {

/// The grid axes of each loop that follow from `shardings`: one, perhaps null,
/// for each operand and result. Where they disagree the weights decide, since
/// those cost the most to move.
shard::ShardingOption chooseSplit(BlockOpInterface op,
                                  ArrayRef<shard::Sharding> shardings);

/// The sharding that `split` needs of each operand and result; null for
/// scalars.
std::vector<shard::Sharding> getShardings(BlockOpInterface op,
                                          const shard::ShardingOption &split);

/// Checks that `shardings`, as for `chooseSplit`, cut their tensors into equal
/// parts of one grid.
LogicalResult verifyShardings(BlockOpInterface op,
                              ArrayRef<shard::Sharding> shardings,
                              shard::GridOp grid);

/// Checks that each process's share of `split` is a block by itself.
LogicalResult verifySplit(BlockOpInterface op,
                          const shard::ShardingOption &split,
                          shard::GridOp grid);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_SPLIT_H
