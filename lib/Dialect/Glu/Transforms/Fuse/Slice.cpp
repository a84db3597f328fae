//===- Slice.cpp - Ops that take evenly spaced elements -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Slice.h"

#include "Dataflow.h"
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
  if (!cast || cast.getIn() != gather.getBlock()->getArgument(0))
    return std::nullopt;
  std::optional<View> indices =
      viewOperand(flow, result, gather->getOpOperand(0));
  return indices ? matchProgression(flow, *indices) : std::nullopt;
}

static std::optional<Slice> matchGather(Dataflow &flow, linalg::GenericOp op) {
  if (op.getNumResults() != 1 || !op.getIndexingMapsArray().back().isIdentity())
    return std::nullopt;
  auto type = cast<RankedTensorType>(op.getType(0));
  auto extract = op.getBlock()
                     ->getTerminator()
                     ->getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract->getParentOp() != op ||
      extract.getTensor().getParentBlock() == op.getBlock() ||
      extract.getTensor().getType().getRank() != type.getRank() ||
      extract.getTensor().getType().getEncoding() || !type.hasStaticShape() ||
      !isKernelType(type.getElementType()) || !isMemoryEffectFree(op))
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

std::optional<Slice> glu::matchSlice(Dataflow &flow, Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return matchGather(flow, generic);
  auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
  if (!slice)
    return std::nullopt;
  return Slice{&slice.getSourceMutable(),
               llvm::to_vector(slice.getStaticOffsets()),
               llvm::to_vector(slice.getStaticStrides()), slice.getMixedSizes(),
               slice.getDroppedDims()};
}
