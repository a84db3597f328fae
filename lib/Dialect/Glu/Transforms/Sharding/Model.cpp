//===- Model.cpp - Upstream's sharding interface on the block ops ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Partition.h"
#include "Split.h"
#include "glu/Dialect/Glu/Transforms/InterfaceModels.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Shard/IR/ShardDialect.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::glu;
using namespace mlir::shard;

static std::vector<Sharding> join(ArrayRef<Sharding> operands,
                                  ArrayRef<Sharding> results) {
  std::vector<Sharding> all = operands;
  llvm::append_range(all, results);
  return all;
}

/// The annotations that the operands and results have so far.
static std::vector<Sharding> readAnnotations(Operation *op) {
  std::vector<Sharding> shardings;
  auto read = [&](auto &&value) {
    auto found = getSharding(value);
    shardings.push_back(succeeded(found) ? found->second : Sharding());
  };
  llvm::for_each(op->getOpOperands(), read);
  llvm::for_each(op->getOpResults(), read);
  return shardings;
}

/// Upstream's helper redirects every use that the op makes of the value. But
/// the input may be a residual too, and be split in another way as that.
static void annotateOperand(OpBuilder &b, OpOperand &operand,
                            const Sharding &sharding) {
  Operation *op = operand.getOwner();
  unsigned position = operand.getOperandNumber();
  SmallVector<Value> earlier(op->getOperands().take_front(position));
  maybeInsertSourceShardingAnnotation(sharding, operand, b);
  op->setOperands(0, position, earlier);
}

static LogicalResult annotate(OpBuilder &b, BlockOpInterface op,
                              const ShardingOption &split) {
  SymbolTableCollection symbols;
  GridOp grid = getGrid(op, split.grid, symbols);
  if (failed(verifyShardings(op, readAnnotations(op), grid)) ||
      failed(verifySplit(op, split, grid)))
    return failure();

  std::vector<Sharding> shardings = getShardings(op, split);
  maybeInsertTargetShardingAnnotation(shardings.back(), op->getResult(0), b);
  for (auto [operand, sharding] : llvm::zip(op->getOpOperands(), shardings))
    if (sharding)
      annotateOperand(b, operand, sharding);
  return success();
}

/// Whether the annotations that stand directly on the source of `value` agree.
/// If not, upstream's pass follows one and ignores the others.
static bool hasOneSourceSharding(Value value) {
  while (auto annotation = value.getDefiningOp<ShardOp>())
    value = annotation.getSrc();
  std::vector<Sharding> shardings;
  for (Operation *user : value.getUsers())
    if (auto annotation = dyn_cast<ShardOp>(user))
      shardings.emplace_back(annotation.getSharding());
  return llvm::all_equal(shardings);
}

/// Checks that each process has the shares that `split` needs. Upstream only
/// asserts that it could provide them.
static LogicalResult verifyShares(BlockOpInterface op,
                                  const ShardingOption &split, GridOp grid,
                                  ArrayRef<Sharding> shardings,
                                  ArrayRef<Value> shares) {
  std::vector<Sharding> needed = getShardings(op, split);
  auto fits = [&](size_t position) {
    return shardings[position] ? shardings[position] == needed[position]
                               : isFullReplication(needed[position]);
  };
  for (auto [position, operand, share] :
       llvm::enumerate(op->getOperands(), shares)) {
    auto refuse = [&, position = position] {
      return op.emitOpError() << "operand #" << position << " ";
    };
    if (!fits(position))
      return refuse() << "has a sharding that does not fit the op or its other "
                         "operands; run --sharding-propagation first";
    if (!hasOneSourceSharding(operand))
      return refuse() << "comes from a value with several shardings; annotate "
                         "it once, and use the annotation's result";
    if (!share ||
        share.getType() != shardType(operand.getType(), grid, needed[position]))
      return refuse() << "was not brought into the sharding that the op needs; "
                         "--shard-partition changes one grid axis for each "
                         "annotation, and cuts no constant but a splat";
  }
  if (!op->use_empty() && !fits(shares.size()))
    return op.emitOpError("needs its result annotated like outs; run "
                          "--sharding-propagation first");
  return success();
}

static LogicalResult verifyAndPartition(OpBuilder &builder, BlockOpInterface op,
                                        ArrayRef<Sharding> shardings,
                                        ArrayRef<Value> shares,
                                        IRMapping &mapping,
                                        SymbolTableCollection &symbols) {
  ShardingOption split = chooseSplit(op, shardings);
  if (split.empty) {
    builder.clone(*op, mapping);
    return success();
  }
  GridOp grid = getGrid(op, split.grid, symbols);
  if (failed(verifyShardings(op, shardings, grid)) ||
      failed(verifySplit(op, split, grid)) ||
      failed(verifyShares(op, split, grid, shardings, shares)))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  mapping.map(op->getResult(0), partitionBlock(b, op, split, shares));
  return success();
}

namespace {
/// Upstream's defaults would split any loop, and annotate scalars.
template <typename OpT>
struct BlockShardingModel final
    : ShardingInterface::ExternalModel<BlockShardingModel<OpT>, OpT> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return BlockLoops(cast<OpT>(op)).getIteratorTypes();
  }

  SmallVector<ReductionKind>
  getReductionLoopIteratorKinds(Operation *op) const {
    BlockLoops loops(cast<OpT>(op));
    SmallVector<ReductionKind> kinds;
    for (auto [loop, type] : llvm::enumerate(loops.getIteratorTypes()))
      if (isReductionLoop(type))
        kinds.push_back(loops.canSplit(loop) ? ReductionKind::Sum
                                             : ReductionKind::Generic);
    return kinds;
  }

  SmallVector<AffineMap> getIndexingMaps(Operation *op) const {
    return BlockLoops(cast<OpT>(op)).getIndexingMaps();
  }

  FailureOr<ShardingOption>
  getShardingOption(Operation *op, ArrayRef<Sharding> operandShardings,
                    ArrayRef<Sharding> resultShardings) const {
    return chooseSplit(cast<OpT>(op), join(operandShardings, resultShardings));
  }

  FailureOr<std::vector<Sharding>>
  getShardingAnnotations(Operation *op, const ShardingOption &split) const {
    return getShardings(cast<OpT>(op), split);
  }

  LogicalResult addShardingAnnotations(Operation *op, OpBuilder &b,
                                       const ShardingOption &split) const {
    return annotate(b, cast<OpT>(op), split);
  }

  LogicalResult partition(Operation *op, ArrayRef<Value> shares,
                          ArrayRef<Sharding> operandShardings,
                          ArrayRef<Sharding> resultShardings,
                          IRMapping &mapping, SymbolTableCollection &symbols,
                          OpBuilder &b) const {
    return verifyAndPartition(b, cast<OpT>(op),
                              join(operandShardings, resultShardings), shares,
                              mapping, symbols);
  }
};
} // namespace

void glu::registerShardingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, GluDialect *,
                            ShardDialect *) {
    // Upstream's passes do not know what the models build.
    context->loadDialect<affine::AffineDialect, linalg::LinalgDialect>();
    FfnOp::attachInterface<BlockShardingModel<FfnOp>>(*context);
    MoeOp::attachInterface<BlockShardingModel<MoeOp>>(*context);
    GatedMatmulOp::attachInterface<BlockShardingModel<GatedMatmulOp>>(*context);
  });
}
