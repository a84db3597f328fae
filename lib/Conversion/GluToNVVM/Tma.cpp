//===- Tma.cpp - Tensor maps and the ring that TMA fills ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tma.h"

#include "../Common/RuntimeCalls.h"
#include "TileCopy.h"
#include "glu/Runtime/CudaLaunch.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::glu;

static Type getClusterPointerType(Builder &b) {
  return b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
}

//===----------------------------------------------------------------------===//
// TensorMap
//===----------------------------------------------------------------------===//

Value TensorMap::accepts(GpuBuilder &b, const Matrix &matrix) {
  // Coordinates have 32 bits and a sign, and a box may pass the edge.
  constexpr int64_t kMaxSize = 1 << 30;
  Index stride = matrix.rows.getStride().value_or(0);
  Value holds = b.lessOrEqual(matrix.columns.size, stride);
  for (Index size :
       {matrix.rows.size, matrix.columns.size, matrix.stack.size, stride}) {
    holds = b.both(holds, b.less(0, size));
    holds = b.both(holds, b.lessOrEqual(size, kMaxSize));
  }
  if (matrix.isStacked()) {
    constexpr int64_t kMaxStrideBytes = int64_t(1) << 40;
    Index gap = matrix.stack.strides.front();
    Index bytes = gap * getBytes(matrix.getElementType());
    holds = b.both(holds, b.lessOrEqual(matrix.rows.size * stride, gap));
    holds = b.both(holds, b.less(bytes, kMaxStrideBytes));
    holds = b.both(holds, b.equal(bytes % kChunkBytes, 0));
  }
  return b.both(holds, hasAlignedRows(b, matrix, kChunkBytes));
}

TensorMap::TensorMap(GpuBuilder &b, ModuleOp host, const Matrix &matrix,
                     int64_t boxRows)
    : isStacked(matrix.isStacked()) {
  description = LLVM::AllocaOp::create(
      b, b.getType<LLVM::LLVMPointerType>(), b.getI8Type(),
      b.i32(GLU_TENSOR_MAP_BYTES), GLU_TENSOR_MAP_ALIGNMENT);
  SmallVector<Value> operands{description};
  for (Index field :
       {b.getAddress(matrix.origin), Index(getBytes(matrix.getElementType())),
        matrix.rows.size, matrix.columns.size,
        matrix.rows.getStride().value_or(0), matrix.stack.size,
        matrix.stack.getStride().value_or(0), Index(boxRows)})
    operands.push_back(b.value(field));
  callRuntime(b, host, "gluCudaDescribeMatrix", operands);
}

void TensorMap::prefetch(GpuBuilder &b) const {
  NVVM::PrefetchOp::create(b, /*cacheLevel=*/nullptr, /*evictPriority=*/nullptr,
                           description, /*predicate=*/Value(),
                           /*tensormap=*/true);
}

void TensorMap::load(GpuBuilder &b, Index matrix, Index row, Index column,
                     Index sharedOffset, Value barrier, int64_t blocks) const {
  Value to = LLVM::AddrSpaceCastOp::create(b, getClusterPointerType(b),
                                           b.shared(sharedOffset));
  Value mask = blocks == 1 ? Value()
                           : LLVM::ConstantOp::create(b, b.getI16Type(),
                                                      (1 << blocks) - 1);
  SmallVector<Value> coordinates{b.i32(column), b.i32(row)};
  if (isStacked)
    coordinates.push_back(b.i32(matrix));
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, to, description, coordinates, barrier, /*im2colOffsets=*/ValueRange(),
      mask,
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
      /*group=*/nullptr, /*predicate=*/Value());
}

void TensorMap::store(GpuBuilder &b, Index sharedOffset, Index row,
                      Index column) const {
  SmallVector<Value> coordinates{b.i32(column), b.i32(row)};
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      b, description, b.shared(sharedOffset), coordinates,
      /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE, /*predicate=*/Value());
  NVVM::CpAsyncBulkCommitGroupOp::create(b);
}

//===----------------------------------------------------------------------===//
// StageRing
//===----------------------------------------------------------------------===//

Value StageRing::getFullBarrier(Index stage) {
  return b.shared(stage * GpuGeometry::kBarrierBytes +
                  geometry.getBarrierOffset());
}

/// Waits for the end of `phase`, which must be the present one or the last.
void StageRing::wait(Value barrier, Index phase) {
  constexpr int64_t kNanosecondsPerTry = 10'000'000;
  Value parity = b.i32(phase % 2);
  NVVM::MBarrierTryWaitParityOp::create(b, barrier, parity,
                                        b.i32(kNanosecondsPerTry));
}

void StageRing::syncCluster() {
  NVVM::ClusterArriveOp::create(b, /*aligned=*/UnitAttr());
  NVVM::ClusterWaitOp::create(b, /*aligned=*/UnitAttr());
}

void StageRing::initialize(int64_t readers) {
  b.when(b.equal(b.thread(), 0), [&] {
    Value producers = b.i32(1 + (gathers ? kWarpgroupThreads : 0)),
          consumers = b.i32(readers * cluster);
    for (int64_t stage : llvm::seq(stages)) {
      NVVM::MBarrierInitOp::create(b, getFullBarrier(stage), producers,
                                   Value());
      NVVM::MBarrierInitOp::create(b, getEmptyBarrier(stage), consumers,
                                   Value());
    }
    NVVM::FenceMbarrierInitOp::create(b);
    b.fenceForTma();
  });
  if (cluster > 1)
    return syncCluster();
  b.syncBlock();
}

void StageRing::close() {
  if (cluster > 1)
    syncCluster();
}

void StageRing::acquire(Index position) {
  // A new barrier counts as having ended an odd phase, so the first round
  // does not wait.
  Value empty = getEmptyBarrier(position % stages);
  wait(empty, position / stages + 1);
}

Value StageRing::expectLoads(Index position) {
  Value full = getFullBarrier(position % stages);
  int64_t bytes =
      geometry.getStageBytes() - (gathers ? geometry.input.getEnd() : 0);
  NVVM::MBarrierArriveExpectTxOp::create(
      b, /*res=*/Type(), full, b.i32(bytes), NVVM::MemScopeKind::CTA,
      /*relaxed=*/false, /*predicate=*/Value());
  return full;
}

void StageRing::expectCopies(Index position) {
  NVVM::CpAsyncMBarrierArriveOp::create(b, getFullBarrier(position % stages),
                                        /*noinc=*/true);
}

void StageRing::awaitData(Index position) {
  Value full = getFullBarrier(position % stages);
  wait(full, position / stages);
  // The producer cannot fence its copies without waiting for them.
  if (gathers)
    b.fenceForTma();
}

void StageRing::release(Index position) {
  // One lane tells each block, as each producer writes to all.
  b.when(b.less(b.lane(), cluster), [&] {
    Value empty = getEmptyBarrier(position % stages);
    if (cluster > 1)
      empty = NVVM::MapaOp::create(b, getClusterPointerType(b), empty,
                                   b.i32(b.lane()));
    NVVM::MBarrierArriveOp::create(b, /*res=*/Type(), empty, /*count=*/Value());
  });
}
