//===- PackKernel.cpp - The CPU kernel that packs a weight ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PackKernel.h"

#include "CompactWeight.h"
#include "QuantizedWeight.h"

using namespace mlir;
using namespace mlir::glu;

/// A tile of one panel's units stays in the first-level cache.
constexpr int64_t kTileFeatures = 128;
constexpr int64_t kMaxPanelUnits = 256;

static int64_t getPanelUnits(const Weight &panels) {
  return panels.getType().getShape().drop_back().back();
}

/// The step of `panels`, with operands of their own type.
static DotStep getDotStep(const Weight &panels, const CpuTarget &target) {
  ShapedType type = panels.getType();
  return {type.getElementType(), target.lanes, type.getShape().back()};
}

/// Compact weights decode to f32, unless a step has two bf16.
static DotStep widenForCompact(DotStep dot) {
  if (dot.depth == 1)
    dot.operandType = Float32Type::get(dot.operandType.getContext());
  return dot;
}

LogicalResult glu::verifyPackKernel(PackOp op, const CpuTarget &target) {
  Weight source = op.getSourceWeight(), packed = op.getPackedWeight();
  DotStep dot = getDotStep(packed, target);
  int64_t units = getPanelUnits(packed);
  if (units % dot.lanes != 0 || units > kMaxPanelUnits ||
      dot.depth * dot.getOperandBytes() > 4)
    return op.emitOpError() << "cannot make panels of " << units << "x"
                            << dot.depth << " on " << target.cpu;
  if (!hasDensePanels(packed) ||
      (source.layout.isCompact() && !hasDensePanels(source)))
    return op.emitOpError("needs its panels to be contiguous");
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

namespace {
/// Packs one matrix.
class PackEmitter {
public:
  PackEmitter(VectorBuilder &b, const Weight &weight, const Weight &packed,
              const CpuTarget &target, Index threads, Outliner &outliner)
      : b(b), weight(weight), packed(packed), dot(getDotStep(packed, target)),
        panels(packed.getType().getDimSize(0)),
        panelUnits(getPanelUnits(packed)), threads(threads),
        outliner(outliner) {}

  void emit();

private:
  /// Takes a chunk of features, the first unit of a vector, and that vector's
  /// operands in the cache.
  using VectorBody = function_ref<void(Interval, Index, const WeightView &)>;

  void emitTasks(Index maxTasks, StringRef name,
                 function_ref<void(Interval)> body);
  void forEachStagedVector(Interval ownPanels, int64_t granule, VectorBody body,
                           function_ref<Value()> goesOn = nullptr);
  void packPanels(Interval ownPanels);
  void packCompact(Interval ownPanels, Value tag);
  void expandPanels(Interval ownPanels);

  VectorBuilder &b;
  const Weight &weight, &packed;
  DotStep dot;
  int64_t panels, panelUnits;
  Index threads;
  Outliner &outliner;
};
} // namespace

void PackEmitter::emitTasks(Index maxTasks, StringRef name,
                            function_ref<void(Interval)> body) {
  Index tasks = min(threads, maxTasks);
  b.parallel(tasks, [&](Index task) {
    Interval own = Interval{0, panels}.split(task, tasks);
    outliner.emitOutlined(b, name, [&] { body(own); });
  });
}

/// Zeros fill each chunk up to a multiple of `granule`. Panels are skipped
/// unless `goesOn`.
void PackEmitter::forEachStagedVector(Interval ownPanels, int64_t granule,
                                      VectorBody body,
                                      function_ref<Value()> goesOn) {
  Index features = weight.getCodes().getStaticFeatures(),
        units = weight.getStaticUnits();
  WeightView source(b, weight.getCodes(), dot);
  Pointer padded = source.allocatePaddedTile(kTileFeatures, panelUnits);
  WeightView staged(
      b, b.allocateOnStack(kTileFeatures * dot.lanes, dot.operandType),
      kTileFeatures, dot);
  int64_t step = std::max(source.getPanelStep(), granule);

  auto stage = [&](Interval chunk, Index first) {
    source.at(chunk.end, first)
        .prefetchTile(kTileFeatures, panelUnits, {0, 1}, 1);
    WeightView tile = source.at(chunk.begin, first)
                          .padTile(chunk.size(), min(units - first, panelUnits),
                                   kTileFeatures, panelUnits, step, padded);
    b.loop({0, panelUnits}, dot.lanes, [&](Index unit) {
      // A transposed square may reach past the end of the panel.
      tile.at(0, unit).storePanel(roundUp(chunk.size(), step),
                                  staged.getOrigin());
      body(chunk, first + unit, staged);
    });
  };
  b.loop(ownPanels, 1, [&](Index panel) {
    Index first = panel * panelUnits;
    Index end = goesOn ? b.select(goesOn(), features, 0) : features;
    b.forEachPiece({0, end}, kTileFeatures,
                   [&](Interval chunk) { stage(chunk, first); });
  });
}

static void copySteps(VectorBuilder &b, Index features, const WeightView &from,
                      const WeightView &to) {
  b.loop({0, features}, from.getDot().depth, [&](Index feature) {
    b.store(from.at(feature, 0).loadOperand(from.getElementType()),
            to.at(feature, 0).getOrigin());
  });
}

void PackEmitter::packPanels(Interval ownPanels) {
  WeightView to(b, packed.getCodes(), dot);
  int64_t packetBytes =
      weight.getQuantization() ? CodeReader::getPacketBytes(weight) : 0;
  forEachStagedVector(
      ownPanels, packetBytes,
      [&](Interval chunk, Index unit, const WeightView &staged) {
        if (!weight.getQuantization())
          return copySteps(b, chunk.size(), staged, to.at(chunk.begin, unit));
        Index stored =
            chunk.begin / packetBytes * CodeReader::getPacketBytes(packed);
        storePackets(b, weight, staged, chunk.size(), to.at(stored, unit));
      });
}

/// Writes the form that `tag` says. If encoding fails, changes the stored tag
/// to the plain one.
void PackEmitter::packCompact(Interval ownPanels, Value tag) {
  CompactWeight compact(b, packed, widenForCompact(dot));
  WeightView plain(b, packed, dot);
  Index limit = compact.getExceptionLimit(ownPanels.end);
  Pointer exception = b.allocateOnStack(1, b.getI64Type());
  Value isEncoded = compact.isEncoded(tag);
  b.storeIndex(compact.getExceptionLimit(ownPanels.begin), exception);
  auto goesOn = [&] {
    return b.less(b.loadIndex(exception),
                  b.select(isEncoded, limit, limit + 1));
  };
  auto encode = [&](Interval chunk, Index unit, const WeightView &staged) {
    b.loop(chunk, kCompactFeatures, [&](Index feature) {
      Index next = compact.encode(staged.at(feature - chunk.begin, 0), feature,
                                  unit, tag, b.loadIndex(exception), limit);
      b.storeIndex(next, exception);
    });
  };
  auto write = [&](Interval chunk, Index unit, const WeightView &staged) {
    b.when(
        isEncoded, [&] { encode(chunk, unit, staged); },
        [&] {
          copySteps(b, chunk.size(), staged, plain.at(chunk.begin, unit));
        });
  };
  forEachStagedVector(ownPanels, kCompactFeatures, write, goesOn);
  // Tasks that fail all write the same, and none reads it.
  b.when(goesOn(), nullptr, [&] { compact.storeTag(compact.getPlainTag()); });
}

void PackEmitter::expandPanels(Interval ownPanels) {
  CompactWeight compact(b, weight, widenForCompact(dot));
  WeightView from(b, weight, dot), to(b, packed, dot);
  Value tag = compact.loadTag();
  Index features = weight.getStaticFeatures();
  WeightView staged(
      b, b.allocateOnStack(kCompactFeatures * dot.lanes, dot.operandType),
      kCompactFeatures, dot);
  auto decode = [&](Index unit) {
    b.forEachPiece({0, features}, kCompactFeatures, [&](Interval packet) {
      KernelBuilder::Values decoded =
          compact.decode(packet.begin, unit, compact.getHighBytes(tag));
      for (int64_t step = 0; step < kCompactFeatures; step += dot.depth)
        compact.storeOperand(compact.getOperand(decoded, step),
                             staged.at(step, 0));
      copySteps(b, packet.size(), staged, to.at(packet.begin, unit));
    });
  };
  Interval units{ownPanels.begin * panelUnits, ownPanels.end * panelUnits};
  b.loop(units, dot.lanes, [&](Index unit) {
    b.when(
        compact.isEncoded(tag), [&] { decode(unit); },
        [&] { copySteps(b, features, from.at(0, unit), to.at(0, unit)); });
  });
}

void PackEmitter::emit() {
  if (weight.layout.isCompact())
    return emitTasks(panels, "expand_panels",
                     [&](Interval own) { expandPanels(own); });
  if (!packed.layout.isCompact())
    return emitTasks(panels, "pack_panels",
                     [&](Interval own) { packPanels(own); });
  if (panels == 0)
    return;

  // The padding of the last panel makes exceptions, so it must not be alone.
  constexpr int64_t kMinTaskPanels = 16;
  CompactWeight compact(b, packed, widenForCompact(dot));
  outliner.emitOutlined(b, "choose_window",
                        [&] { compact.storeTag(compact.chooseTag(weight)); });
  // A second round, with the plain tag, follows if the first has failed.
  b.advance({0, 2}, [&](Index round) {
    Value tag = compact.loadTag();
    emitTasks(std::max<int64_t>(panels / kMinTaskPanels, 1), "pack_compact",
              [&](Interval own) { packCompact(own, tag); });
    return b.select(compact.isEncoded(compact.loadTag()), 2, round + 1);
  });
}

void glu::emitPackKernel(VectorBuilder &b, PackOp op, const CpuTarget &target,
                         Index threads, Outliner &outliner) {
  Weight weight = op.getSourceWeight(), packed = op.getPackedWeight();
  if (!weight.isStacked())
    return PackEmitter(b, weight, packed, target, threads, outliner).emit();
  b.loop({0, weight.getType().getDimSize(0)}, 1, [&](Index expert) {
    Weight matrix = weight.selectExpert(b, b.getLoc(), b.value(expert));
    PackEmitter(b, matrix, packed.selectExpert(b, b.getLoc(), b.value(expert)),
                target, threads, outliner)
        .emit();
  });
}
