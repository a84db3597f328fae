//===- Slice.cpp - Ops that take evenly spaced elements -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Slice.h"

#include "Dataflow.h"
#include "Sizes.h"
#include "View.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

/// The window that the integers of `indices` step through, if they are constant
/// and differ only along the units.
static std::optional<Window> matchProgression(Dataflow &flow,
                                              const View &indices) {
  View origin = getSources(flow, indices).back();
  DenseIntElementsAttr attr;
  if (origin.has(Axis::Token) || origin.window ||
      !matchPattern(origin.value, m_Constant(&attr)) || attr.size() < 2 ||
      !attr.getElementType().isSignlessInteger(32))
    return std::nullopt;
  auto values = attr.getValues<int32_t>();
  Window window{values[0], int64_t(values[1]) - values[0], attr.size()};
  for (auto [step, value] : llvm::enumerate(values))
    if (value != window.offset + window.stride * int64_t(step))
      return std::nullopt;
  return window;
}

/// The window that `index`, in the body of `gather`, steps through along `dim`.
static std::optional<Window> matchIndex(Dataflow &flow,
                                        linalg::GenericOp gather, Value index,
                                        unsigned dim) {
  View result{gather.getResult(0), Axes(gather.getNumLoops(), Axis::Token)};
  result.axes[dim] = Axis::Unit;
  int64_t size = result.getShape()[dim];
  if (auto loop = index.getDefiningOp<linalg::IndexOp>();
      (loop && loop.getDim() == dim) ||
      (size == 1 && matchPattern(index, m_Zero())))
    return Window{0, 1, size};

  auto cast = index.getDefiningOp<arith::IndexCastOp>();
  if (!cast || gather.getNumDpsInputs() == 0 ||
      cast.getIn() != gather.getBlock()->getArgument(0))
    return std::nullopt;
  std::optional<View> indices =
      viewOperand(flow, result, gather->getOpOperand(0));
  return indices ? matchProgression(flow, *indices) : std::nullopt;
}

/// `index` without torch-mlir's test of whether a dynamic size is 1, in which
/// case the only index is 0 anyway.
static Value skipBroadcastTest(Dataflow &flow, Value index, Value tensor,
                               int64_t dim) {
  auto select = index.getDefiningOp<arith::SelectOp>();
  if (!select || !matchPattern(select.getTrueValue(), m_Zero()))
    return index;
  auto test = select.getCondition().getDefiningOp<arith::CmpIOp>();
  return test && test.getPredicate() == arith::CmpIPredicate::eq &&
                 matchPattern(test.getRhs(), m_One()) &&
                 isSameSize(flow, tensor, dim, test.getLhs())
             ? select.getFalseValue()
             : index;
}

std::optional<unsigned> glu::matchLoopIndex(Dataflow &flow, Value index,
                                            Value tensor, int64_t dim) {
  auto loop = skipBroadcastTest(flow, index, tensor, dim)
                  .getDefiningOp<linalg::IndexOp>();
  if (!loop)
    return std::nullopt;
  auto op = cast<linalg::LinalgOp>(loop->getParentOp());
  OpOperand *init = op.getDpsInitOperand(0);
  std::optional<unsigned> initDim =
      op.getMatchingIndexingMap(init).getResultPosition(
          getAffineDimExpr(loop.getDim(), op.getContext()));
  if (!initDim || !isSameSize(flow, tensor, dim, init->get(), *initDim))
    return std::nullopt;
  return loop.getDim();
}

static std::optional<Slice> matchBroadcast(Dataflow &flow, linalg::GenericOp op,
                                           tensor::ExtractOp extract) {
  TypedValue<RankedTensorType> source = extract.getTensor();
  SmallVector<AffineExpr> indices;
  for (auto [dim, index] : llvm::enumerate(extract.getIndices())) {
    if (std::optional<unsigned> loop = matchLoopIndex(flow, index, source, dim))
      indices.push_back(getAffineDimExpr(*loop, op.getContext()));
    else if (source.getType().getDimSize(dim) == 1 &&
             matchPattern(index, m_Zero()))
      indices.push_back(getAffineConstantExpr(0, op.getContext()));
    else
      return std::nullopt;
  }
  Slice slice{&extract.getTensorMutable()};
  slice.map = AffineMap::get(op.getNumLoops(), 0, indices, op.getContext());
  return slice;
}

static std::optional<Slice> matchStrided(Dataflow &flow, linalg::GenericOp op,
                                         tensor::ExtractOp extract) {
  auto type = cast<RankedTensorType>(op.getType(0));
  if (extract.getTensor().getType().getRank() != type.getRank() ||
      !type.hasStaticShape() || !isKernelType(type.getElementType()))
    return std::nullopt;

  Slice slice{&extract.getTensorMutable(),
              {},
              {},
              {},
              llvm::SmallBitVector(type.getRank())};
  for (auto [dim, index] : llvm::enumerate(extract.getIndices())) {
    std::optional<Window> window = matchIndex(flow, op, index, dim);
    if (!window)
      return std::nullopt;
    slice.offsets.push_back(window->offset);
    slice.strides.push_back(window->stride);
    slice.sizes.push_back(
        getAsIndexOpFoldResult(op.getContext(), window->count));
  }
  return slice;
}

static std::optional<Slice> matchExtraction(Dataflow &flow,
                                            linalg::GenericOp op) {
  if (op.getNumResults() != 1 || !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  auto extract = op.getBlock()
                     ->getTerminator()
                     ->getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract->getParentOp() != op ||
      extract.getTensor().getParentBlock() == op.getBlock() ||
      extract.getTensor().getType().getEncoding() || !isMemoryEffectFree(op))
    return std::nullopt;
  std::optional<Slice> broadcast = matchBroadcast(flow, op, extract);
  return broadcast ? broadcast : matchStrided(flow, op, extract);
}

std::optional<Slice> glu::matchSlice(Dataflow &flow, Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return matchExtraction(flow, generic);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return std::nullopt;
  return Slice{&slice.getSourceMutable(),
               llvm::to_vector(slice.getStaticOffsets()),
               llvm::to_vector(slice.getStaticStrides()), slice.getMixedSizes(),
               slice.getDroppedDims()};
}
