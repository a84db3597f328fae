//===- PackKernel.cpp - The CPU kernel that packs a weight ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PackKernel.h"

#include "WeightView.h"

using namespace mlir;
using namespace mlir::glu;

/// A tile that stays in the first-level cache, and whose rows are whole cache
/// lines in either order.
constexpr int64_t kTileFeatures = 128;
constexpr int64_t kTileUnits = 32;

static DotStep getDotStep(PackOp op) {
  ShapedType panels = op.getInit().getType();
  return {panels.getElementType(), panels.getDimSize(2), panels.getDimSize(3)};
}

LogicalResult glu::verifyPackKernel(PackOp op) {
  DotStep dot = getDotStep(op);
  if (kTileUnits % dot.lanes != 0 || dot.depth * dot.getOperandBytes() > 4)
    return op.emitOpError() << "has panels of " << dot.lanes << "x" << dot.depth
                            << ", which no target reads";
  if (!cast<MemRefType>(op.getInit().getType()).areTrailingDimsContiguous(3))
    return op.emitOpError("needs each panel to be contiguous");
  return success();
}

/// Packs the units of `op` in the tiles `tiles`.
static void emitPackTask(VectorBuilder &b, PackOp op, Interval tiles) {
  DotStep dot = getDotStep(op);
  Weight weight = op.getSourceWeight();
  Index features = weight.getStaticFeatures(), units = weight.getStaticUnits();
  WeightView source(b, weight, dot), panels(b, op.getPackedWeight(), dot);
  Pointer padded = source.allocatePaddedTile(kTileFeatures, kTileUnits);
  Pointer staged = b.allocateOnStack(kTileFeatures * dot.lanes, dot.operandType);

  Interval ownUnits{tiles.begin * kTileUnits, min(tiles.end * kTileUnits, units)};
  b.forEachPiece(ownUnits, kTileUnits, [&](Interval group) {
    b.forEachPiece({0, features}, kTileFeatures, [&](Interval chunk) {
      source.at(chunk.end, group.begin)
          .prefetchTile(kTileFeatures, kTileUnits, {0, 1}, 1);
      WeightView tile = source.at(chunk.begin, group.begin)
                            .padTile(chunk.size(), group.size(), kTileFeatures,
                                     kTileUnits, source.getPanelStep(), padded);
      b.loop({0, group.size()}, dot.lanes, [&](Index unit) {
        // A transposed square may reach past the end of the panel.
        tile.at(0, unit).storePanel(chunk.size(), staged);
        Pointer panel = panels.at(chunk.begin, group.begin + unit).getOrigin();
        b.loop({0, chunk.size() * dot.lanes}, dot.getOperandLength(), [&](Index i) {
          b.store(b.load(staged + i, dot.getOperandLength()), panel + i);
        });
      });
    });
  });
}

void glu::emitPackKernel(VectorBuilder &b, PackOp op, Index threads,
                         Outliner &outliner) {
  Index tiles = ceilDiv(op.getSourceWeight().getStaticUnits(), kTileUnits);
  Index tasks = min(threads, tiles);
  b.parallel(tasks, [&](Index task) {
    Interval own = Interval{0, tiles}.split(task, tasks);
    outliner.emitOutlined(b, "pack_panels", [&] { emitPackTask(b, op, own); });
  });
}
