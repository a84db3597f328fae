//===- PackKernel.cpp - The CPU kernel that packs a weight ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PackKernel.h"

#include "QuantizedWeight.h"

using namespace mlir;
using namespace mlir::glu;

/// A tile of one panel's units stays in the first-level cache.
constexpr int64_t kTileFeatures = 128;
constexpr int64_t kMaxPanelUnits = 256;

static int64_t getPanelUnits(const Weight &panels) {
  return panels.getType().getShape().drop_back().back();
}

static DotStep getDotStep(PackOp op, const CpuTarget &target) {
  ShapedType panels = op.getInit().getType();
  return {panels.getElementType(), target.lanes, panels.getShape().back()};
}

LogicalResult glu::verifyPackKernel(PackOp op, const CpuTarget &target) {
  DotStep dot = getDotStep(op, target);
  int64_t units = getPanelUnits(op.getPackedWeight());
  if (units % dot.lanes != 0 || units > kMaxPanelUnits ||
      dot.depth * dot.getOperandBytes() > 4)
    return op.emitOpError() << "cannot make panels of " << units << "x"
                            << dot.depth << " on " << target.cpu;
  if (!cast<MemRefType>(op.getInit().getType()).areTrailingDimsContiguous(3))
    return op.emitOpError("needs each panel to be contiguous");
  return success();
}

/// Writes the `bytes` of a staged vector of codes as packets of bit planes.
static void storePackets(VectorBuilder &b, const Weight &weight,
                         const WeightView &staged, Index bytes,
                         const WeightView &to) {
  int64_t bits = weight.getQuantization().getBits();
  b.loop(
      {0, ceilDiv(bytes, CodeReader::getPacketBytes(weight))}, 1,
      [&](Index packet) {
        SmallVector<std::optional<Number>> words(bits);
        for (int64_t quad : llvm::seq(kPacketFeatures / kQuadFeatures)) {
          Number codes(
              b, CodeReader{weight.layout, staged}.loadQuad(b, packet, quad));
          for (BitPlane plane : getBitPlanes(bits)) {
            Number field = extractFromBytes(codes, plane.firstBit, plane.width)
                           << plane.getShift(quad);
            std::optional<Number> &word = words[plane.getWord(quad)];
            word = word ? *word | field : field;
          }
        }
        for (auto [position, word] : llvm::enumerate(words))
          b.store(
              b.bitcast(*word, b.getI8Type()),
              to.at((packet * bits + position) * kQuadFeatures, 0).getOrigin());
      });
}

static void emitPackTask(VectorBuilder &b, const Weight &weight,
                         const Weight &packed, DotStep dot,
                         Interval ownPanels) {
  Index features = weight.getCodes().getStaticFeatures(),
        units = weight.getStaticUnits();
  int64_t panelUnits = getPanelUnits(packed);
  WeightView source(b, weight.getCodes(), dot),
      panels(b, packed.getCodes(), dot);
  Pointer padded = source.allocatePaddedTile(kTileFeatures, panelUnits);
  Pointer staged =
      b.allocateOnStack(kTileFeatures * dot.lanes, dot.operandType);
  int64_t packetBytes =
      weight.getQuantization() ? CodeReader::getPacketBytes(weight) : 0;
  int64_t step = std::max(source.getPanelStep(), packetBytes);

  b.loop(ownPanels, 1, [&](Index panel) {
    Index first = panel * panelUnits;
    b.forEachPiece({0, features}, kTileFeatures, [&](Interval chunk) {
      source.at(chunk.end, first)
          .prefetchTile(kTileFeatures, panelUnits, {0, 1}, 1);
      WeightView tile =
          source.at(chunk.begin, first)
              .padTile(chunk.size(), min(units - first, panelUnits),
                       kTileFeatures, panelUnits, step, padded);
      b.loop({0, panelUnits}, dot.lanes, [&](Index unit) {
        // A transposed square may reach past the end of the panel.
        tile.at(0, unit).storePanel(roundUp(chunk.size(), step), staged);
        if (weight.getQuantization())
          return storePackets(b, weight,
                              WeightView(b, staged, kTileFeatures, dot),
                              chunk.size(),
                              panels.at(chunk.begin / packetBytes *
                                            CodeReader::getPacketBytes(packed),
                                        first + unit));
        WeightView to = panels.at(chunk.begin, first + unit);
        b.loop({0, chunk.size()}, dot.depth, [&](Index feature) {
          Value vector =
              b.load(staged + feature * dot.lanes, dot.getOperandLength());
          b.store(vector, to.at(feature, 0).getOrigin());
        });
      });
    });
  });
}

static void packMatrix(VectorBuilder &b, const Weight &weight,
                       const Weight &packed, DotStep dot, Index threads,
                       Outliner &outliner) {
  Index panels = packed.getType().getDimSize(0);
  Index tasks = min(threads, panels);
  b.parallel(tasks, [&](Index task) {
    Interval own = Interval{0, panels}.split(task, tasks);
    outliner.emitOutlined(b, "pack_panels",
                          [&] { emitPackTask(b, weight, packed, dot, own); });
  });
}

void glu::emitPackKernel(VectorBuilder &b, PackOp op, const CpuTarget &target,
                         Index threads, Outliner &outliner) {
  Weight weight = op.getSourceWeight(), packed = op.getPackedWeight();
  DotStep dot = getDotStep(op, target);
  if (!weight.isStacked())
    return packMatrix(b, weight, packed, dot, threads, outliner);
  b.loop({0, weight.getType().getDimSize(0)}, 1, [&](Index expert) {
    Weight matrix = weight.selectExpert(b, b.getLoc(), b.value(expert));
    packMatrix(b, matrix, packed.selectExpert(b, b.getLoc(), b.value(expert)),
               dot, threads, outliner);
  });
}
