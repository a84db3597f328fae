//===- Partition.h - One process's share of a block -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_PARTITION_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_PARTITION_H

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Shard/Interfaces/ShardingInterface.h"

namespace mlir::glu {

/// Builds what each process runs of `op`, given its shares of the operands, and
/// returns its share of the result. `split` has passed `verifySplit`.
Value partitionBlock(ImplicitLocOpBuilder &b, BlockOpInterface op,
                     const shard::ShardingOption &split, ValueRange operands);

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_SHARDING_PARTITION_H
