//===- WeightView.cpp - The decoder of weights ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WeightView.h"

#include "../Common/Matrix.h"

using namespace mlir;
using namespace mlir::glu;

WeightView::WeightView(VectorBuilder &b, const Weight &weight, DotStep dot)
    : b(&b), dot(dot),
      order(weight.layout.isPanels() ? Order::Panels
                                     : weight.layout.getOrder()) {
  Matrix matrix = Matrix::ofWeight(b, weight);
  if (order == Order::InOut)
    matrix = matrix.transposed();
  origin = matrix.origin;
  rowStride = matrix.rows.strides.front();
  columnStride = matrix.columns.strides.back();
  if (order == Order::Panels)
    panelUnits = weight.getType().getDimSize(2);
  if (weight.layout.isCompact())
    rowStride =
        roundUp(weight.getStaticFeatures(), kCompactFeatures) * panelUnits;
}

WeightView::WeightView(VectorBuilder &b, Pointer origin, int64_t depth,
                       DotStep dot)
    : b(&b), dot(dot), order(Order::Panels), origin(origin),
      rowStride(depth * dot.lanes), columnStride(1), panelUnits(dot.lanes) {}

Index WeightView::getFeatureStride() const {
  if (order == Order::Panels)
    return panelUnits;
  return order == Order::InOut ? rowStride : columnStride;
}

WeightView WeightView::at(Index feature, Index unit) const {
  WeightView view = *this;
  view.origin = origin + feature * getFeatureStride();
  if (order != Order::Panels) {
    view.origin =
        view.origin + unit * (order == Order::InOut ? columnStride : rowStride);
    return view;
  }
  view.unitInPanel = (unitInPanel + unit) % panelUnits;
  view.origin = view.origin + (unitInPanel + unit) / panelUnits * rowStride +
                (view.unitInPanel - unitInPanel) * dot.depth;
  return view;
}

WeightView WeightView::movedTo(Pointer memory) const {
  WeightView view = *this;
  view.origin = memory;
  return view;
}

WeightView WeightView::spaced(Index spacing) const {
  WeightView view = *this;
  Index &unitStride =
      order == Order::InOut ? view.columnStride : view.rowStride;
  unitStride = unitStride * spacing;
  return view;
}

//===----------------------------------------------------------------------===//
// Loads
//===----------------------------------------------------------------------===//

bool WeightView::hasVectorLoads() const {
  return columnStride.getConstant() == 1 || columnStride.getConstant() == 2;
}

Value WeightView::loadRow(Pointer first, int64_t length) const {
  Value low = b->load(first, length);
  if (columnStride.getConstant() == 1)
    return low;
  // The two loads overlap, so that neither passes the last element.
  Value high = b->load(first + (length - 1), length);
  return b->shuffle(low, high, length, [&](int64_t lane) {
    return 2 * lane + (2 * lane >= length);
  });
}

Value WeightView::loadOperand(Type elementType) const {
  if (order != Order::InOut || dot.depth == 1)
    return b->widen(loadRow(origin, dot.getOperandLength()), elementType);
  // Neighbouring rows merge until each lane has all of its step.
  SmallVector<Value> rows;
  for (int64_t row : llvm::seq(dot.depth))
    rows.push_back(loadRow(origin + rowStride * row, dot.lanes));
  for (int64_t run = 1; run < dot.depth; run *= 2)
    for (int64_t row = 0; row < dot.depth; row += 2 * run)
      rows[row] = b->shuffle(rows[row], rows[row + run], 2 * run * dot.lanes,
                             [&](int64_t lane) {
                               return lane / (2 * run) * run + lane % run +
                                      lane / run % 2 * run * dot.lanes;
                             });
  return rows.front();
}

void WeightView::prefetchOperand(Index elements) const {
  b->prefetch(origin + elements);
  if (order == Order::InOut && dot.depth == 2)
    b->prefetch(origin + elements + rowStride);
}

void WeightView::prefetchTile(int64_t features, int64_t units, Interval part,
                              Index parts) const {
  if (!hasVectorLoads() || order == Order::Panels)
    return;
  int64_t rows = order == Order::InOut ? features : units;
  int64_t columns = order == Order::InOut ? units : features;
  int64_t line = kCacheLineBytes * 8 / getElementType().getIntOrFloatBitWidth();
  b->loop({part.begin * rows / parts, part.end * rows / parts}, 1,
          [&](Index row) {
            b->loop({0, columnStride * columns}, line, [&](Index column) {
              b->prefetch(origin + row * rowStride + column);
            });
          });
}

//===----------------------------------------------------------------------===//
// Edges
//===----------------------------------------------------------------------===//

/// A copy keeps the stride of the matrix, so that the same code reads both.
int64_t WeightView::getPaddedColumnStride() const {
  return hasVectorLoads() ? *columnStride.getConstant() : 1;
}

Pointer WeightView::allocatePaddedTile(int64_t features, int64_t units) const {
  return b->allocateOnStack(features * units * getPaddedColumnStride(),
                            getElementType());
}

WeightView WeightView::padTile(Index validFeatures, Index validUnits,
                               int64_t features, int64_t units,
                               int64_t featureStep, Pointer memory) const {
  if (order == Order::Panels)
    return *this;

  auto byOrder = [&](Index features, Index units) {
    return order == Order::InOut ? std::pair(features, units)
                                 : std::pair(units, features);
  };
  Index readFeatures = roundUp(validFeatures, featureStep);
  WeightView copy = *this;
  copy.origin = memory;
  copy.columnStride = getPaddedColumnStride();
  copy.rowStride = byOrder(features, units).second * copy.columnStride;

  auto fillCopy = [&] {
    std::pair<Index, Index> valid = byOrder(validFeatures, validUnits);
    std::pair<Index, Index> read = byOrder(readFeatures, units);
    b->loop({0, read.first}, 1, [&](Index row) {
      Pointer from = origin + row * rowStride,
              to = memory + row * copy.rowStride;
      Index columns = b->select(b->less(row, valid.first), valid.second, 0);
      b->loop({0, columns}, 1, [&](Index column) {
        Value element = b->loadScalar(from + column * columnStride);
        b->storeScalar(element, to + column * copy.columnStride);
      });
      b->loop({columns, read.second}, 1, [&](Index column) {
        Value zero = b->zero(getElementType());
        b->storeScalar(zero, to + column * copy.columnStride);
      });
    });
  };
  if (!hasVectorLoads()) {
    fillCopy();
    return copy;
  }

  auto describe = [&](const WeightView &view) {
    return KernelBuilder::Values{view.origin.buffer,
                                 b->value(view.origin.offset),
                                 b->value(view.rowStride)};
  };
  Value hasAllUnits = b->equal(validUnits, units);
  KernelBuilder::Values chosen = b->choose(
      b->both(hasAllUnits, b->equal(validFeatures, readFeatures)),
      [&] { return describe(*this); },
      [&] {
        fillCopy();
        return describe(copy);
      });
  copy.origin = {chosen[0], b->index(chosen[1])};
  copy.rowStride = b->index(chosen[2]);
  return copy;
}

//===----------------------------------------------------------------------===//
// Panels
//===----------------------------------------------------------------------===//

int64_t WeightView::getPanelStep() const {
  return order == Order::OutIn ? dot.getOperandLength() : dot.depth;
}

void WeightView::storePanel(Index features, Pointer panel) const {
  Type type = panel.getElementType();
  b->loop({0, features}, getPanelStep(), [&](Index feature) {
    Pointer to = panel + feature * dot.lanes;
    if (order != Order::OutIn)
      return b->store(at(feature, 0).loadOperand(type), to);

    // The elements of one dot step stay together.
    Type group = b->getIntegerType(type.getIntOrFloatBitWidth() * dot.depth);
    SmallVector<Value> rows;
    for (int64_t unit : llvm::seq(dot.lanes))
      rows.push_back(b->bitcast(at(feature, unit).loadOperand(type), group));
    b->transpose(rows);
    for (auto [step, row] : llvm::enumerate(rows))
      b->store(b->bitcast(row, type), to + step * dot.getOperandLength());
  });
}

bool glu::hasDensePanels(const Weight &weight) {
  auto isDense = [&](Value panels) {
    return cast<MemRefType>(panels.getType())
        .areTrailingDimsContiguous(weight.layout.isCompact() ? 4 : 3);
  };
  return isDense(weight.value) && llvm::all_of(weight.factors, isDense);
}
