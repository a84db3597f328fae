//===- WeightView.h - The decoder of weights ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_GLUTOVECTOR_WEIGHTVIEW_H
#define GLU_LIB_CONVERSION_GLUTOVECTOR_WEIGHTVIEW_H

#include "VectorBuilder.h"
#include "glu/Schedule/Geometry.h"

namespace mlir::glu {

/// A matrix of features x units in memory, seen from one of its elements. This
/// is the one place that knows how to read weights as vectors.
class WeightView {
public:
  /// The whole of `weight`, a memref. A compact one is seen as ordinary panels.
  WeightView(VectorBuilder &b, const Weight &weight, DotStep dot);
  /// Panels at `origin`, each one vector wide and `depth` features long.
  WeightView(VectorBuilder &b, Pointer origin, int64_t depth, DotStep dot);

  Order getOrder() const { return order; }
  DotStep getDot() const { return dot; }
  Type getElementType() const { return origin.getElementType(); }
  Pointer getOrigin() const { return origin; }

  /// The view that starts at another element. In panels, that must be the
  /// first element of a vector.
  WeightView at(Index feature, Index unit) const;

  /// The view of other memory that has the same strides.
  WeightView movedTo(Pointer memory) const;

  /// The view of every `spacing`-th unit. For panels, `spacing` must be 1.
  WeightView spaced(Index spacing) const;

  /// The elements of memory from one feature to the next.
  Index getFeatureStride() const;

  /// Whether the strides allow `loadOperand`; those of a padded tile do.
  bool hasVectorLoads() const;

  /// The operand register that starts here. Its lanes run along the features
  /// for `out_in` weights and across the units for the others.
  Value loadOperand(Type elementType) const;

  /// Prefetches what `loadOperand` would read `elements` further on in memory.
  void prefetchOperand(Index elements) const;

  /// Prefetches part `part` of the rows of a tile, out of `parts`. Panels are
  /// one stream, which the hardware follows.
  void prefetchTile(int64_t features, int64_t units, Interval part,
                    Index parts) const;

  /// Memory for `padTile`.
  Pointer allocatePaddedTile(int64_t features, int64_t units) const;

  /// A view through which whole vectors of a tile can be loaded, though only
  /// `validFeatures` x `validUnits` of it exist. At the edge of the matrix, or
  /// with unusual strides, this is a copy in `memory`, padded with zeros.
  /// `featureStep` divides `features` and is how many one load takes.
  WeightView padTile(Index validFeatures, Index validUnits, int64_t features,
                     int64_t units, int64_t featureStep, Pointer memory) const;

  /// Writes `features` x `lanes` elements of a padded tile as one panel,
  /// rounding `features` up to whole loads.
  void storePanel(Index features, Pointer panel) const;

  /// How many features `storePanel` reads at a time.
  int64_t getPanelStep() const;

private:
  int64_t getPaddedColumnStride() const;
  Value loadRow(Pointer first, int64_t length) const;

  VectorBuilder *b;
  DotStep dot;
  Order order;
  Pointer origin;
  /// A row is a feature (`in_out`), a unit (`out_in`) or a panel.
  Index rowStride, columnStride;
  int64_t panelUnits = 0;
  /// How far into its panel the view starts.
  Index unitInPanel = 0;
};

/// Whether each panel of `weight`, a memref, and of its factors is contiguous;
/// if it is compact, all of a matrix.
bool hasDensePanels(const Weight &weight);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_GLUTOVECTOR_WEIGHTVIEW_H
