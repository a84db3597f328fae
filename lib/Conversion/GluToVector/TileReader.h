//===- TileReader.h - Weights of any layout, a tile at a time -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_TILEREADER_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_TILEREADER_H

#include "CompactWeight.h"
#include "QuantizedWeight.h"

namespace mlir::glu {

/// The weights that stay in the first-level cache while all tokens pass.
struct WeightTile {
  Interval features;
  Index firstUnit;
  /// Where each accumulator's weights start.
  SmallVector<WeightView> vectors;
  /// The tile that is fetched from memory meanwhile.
  WeightView ahead;
  /// Set if a register tile decodes compact weights; then `vectors` are where
  /// it leaves them for the others, if there are any.
  bool isEncoded = false;
};

/// Gives the loop nest the operands of a weight, whatever it takes to get them:
/// padding, staging, decoding and prefetching.
class TileReader {
public:
  /// Takes stack memory, so it must be made outside of loops. The units of a
  /// tile are `spacing` apart.
  TileReader(VectorBuilder &b, const Weight &weight, const Geometry &geometry,
             Index features, Index spacing);

  /// Whether the tile that follows in memory is that of the next units.
  bool readsAcrossUnits() const {
    return weights.getOrder() == Order::InOut && !isStaged();
  }

  WeightTile open(Interval chunk, Index unit);

  /// Whether a compact weight has turned out to hold packets. Null for others.
  Value isEncoded() { return compact ? compact->isEncoded(tag) : Value(); }
  /// Returns the tile that decodes those. If `isShared`, it leaves ordinary
  /// panels where `tile` then reads.
  WeightTile expand(WeightTile &tile, bool isShared);

  int64_t getStepFeatures(const WeightTile &tile) const;
  /// Calls `use` for each float dot step within `step`, with its feature in the
  /// tile and each vector's operand.
  void loadStep(const WeightTile &tile, Index step,
                function_ref<void(Index, ValueRange)> use);
  /// An integer dot step reads these instead.
  QuantizedWeight &getCodes() { return *quantized; }

  /// The elements of the tile ahead that a register tile fetches.
  struct Share {
    Index first, perLoad;
  };
  /// Divides the tile ahead among `tokens`, so that memory and arithmetic
  /// overlap however many there are.
  void sharePrefetches(Index tokens);
  /// The share of some of those. A staged tile's is fetched at once.
  Share beginPrefetch(const WeightTile &tile, Interval own);
  void prefetch(const WeightTile &tile, const Share &share, Index step);

private:
  bool isStaged() const { return tiling.getForm() == Form::Staged && !compact; }
  /// Whether the register tile reads codes, and not floats made of them.
  bool readsCodes() const {
    return quantized && (dot.isInteger() || !isStaged());
  }
  /// Positions in `weights`, which are bytes if it holds codes.
  Index toStored(Index features) const {
    return quantized ? features * packetBytes / kPacketFeatures : features;
  }
  int64_t getStoredDepth() const {
    return *toStored(tiling.getDepth()).getConstant();
  }
  bool hasUnitEdge() const {
    return (units % geometry.getUnitQuantum()).getConstant() != 0;
  }
  /// The positions that one operand of a vector spans.
  int64_t getLoadSpan() const {
    return readsCodes() ? kQuadFeatures : geometry.getStepFeatures();
  }
  /// Elements of `weights`, as a distance in memory.
  Index toMemory(Index elements);

  WeightView findTileAhead(Interval chunk, Index unit);
  void decodeTile(WeightTile &tile);
  void decodePackets(const WeightTile &tile, Index feature,
                     function_ref<void(Index, ValueRange)> use);

  VectorBuilder &b;
  const Geometry &geometry;
  TilingAttr tiling;
  DotStep dot;
  Index features, units, spacing;
  WeightView weights;
  std::optional<QuantizedWeight> quantized;
  int64_t packetBytes = 0;
  std::optional<CompactWeight> compact;
  Value tag;
  /// The tokens that share the prefetches, and the elements of each.
  Index sharers, aheadPerToken;
  /// Copies of a tile: as it lies, as panels, as panels of decoded floats, and
  /// as the panels that a compact weight stands for. Those that are not needed
  /// are null.
  Pointer padded, staged, decoded, expanded;
};

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_TILEREADER_H
