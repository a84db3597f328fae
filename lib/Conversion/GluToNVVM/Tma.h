//===- Tma.h - Tensor maps and the ring that TMA fills --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTONVVM_TMA_H
#define GLU_LIB_CONVERSION_GLUTONVVM_TMA_H

#include "../Common/Matrix.h"
#include "GpuBuilder.h"

namespace mlir::glu {

/// Lets TMA move boxes between a matrix and shared memory. A box has rows of
/// `kSwizzleBytes`, in each of which the chunks are permuted.
class TensorMap {
public:
  /// On the host: whether TMA can address `matrix`.
  static Value accepts(GpuBuilder &b, const Matrix &matrix);

  /// On the host: has the driver describe a matrix that TMA accepts.
  TensorMap(GpuBuilder &b, ModuleOp host, const Matrix &matrix,
            int64_t boxRows);

  /// Starts to fetch the description itself.
  void prefetch(GpuBuilder &b) const;

  /// Starts to load a box, with zeros for what the matrix lacks, into each of
  /// the first `blocks` of the cluster. Each one's `barrier` counts the bytes.
  /// `matrix` counts in a stack.
  void load(GpuBuilder &b, Index matrix, Index row, Index column,
            Index sharedOffset, Value barrier, int64_t blocks = 1) const;

  /// Starts to store what the matrix has of a box, as a group of its own.
  void store(GpuBuilder &b, Index sharedOffset, Index row, Index column) const;

private:
  Value description;
  bool isStacked;
};

/// The stages that pass between one producer and the warps that consume them.
/// A position counts all steps of a block, and so gives a stage and its phase.
class StageRing {
public:
  /// If it `gathers`, the producer's whole warpgroup copies the tokens with
  /// `cp.async`, and TMA brings only the weights.
  StageRing(GpuBuilder &b, const GpuGeometry &geometry, bool gathers)
      : b(b), geometry(geometry), stages(geometry.tiling.getStages()),
        cluster(geometry.tiling.getCluster()), gathers(gathers) {}

  /// By all threads. `readers` warps of each block consume a stage.
  void initialize(int64_t readers);
  /// By all threads, at the end: a block must outlive the signals sent to it.
  void close();

  Index getOffset(Index position) const {
    return position % stages * geometry.getStageBytes();
  }

  /// By the producer: waits until the whole cluster is done with the stage.
  void acquire(Index position);
  /// By the thread that uses TMA. Returns the barrier that its loads must
  /// complete.
  Value expectLoads(Index position);
  /// By each thread that gathers, after its copies.
  void expectCopies(Index position);

  /// By a consuming warp.
  void awaitData(Index position);
  void release(Index position);

private:
  Value getFullBarrier(Index stage);
  Value getEmptyBarrier(Index stage) { return getFullBarrier(stage + stages); }
  void wait(Value barrier, Index phase);
  void syncCluster();

  GpuBuilder &b;
  const GpuGeometry &geometry;
  int64_t stages, cluster;
  bool gathers;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTONVVM_TMA_H
