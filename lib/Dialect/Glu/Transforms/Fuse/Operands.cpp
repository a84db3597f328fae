//===- Operands.cpp - Builds the operands of a quantized weight -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Decoding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// Builds the matrix that holds a value of the formula once for each unit and
/// each `run` bytes of codes. A `run` of 0 takes all bytes.
class OperandBuilder {
public:
  OperandBuilder(ImplicitLocOpBuilder &b, const Decoding &decoding,
                 ArrayRef<Axis> axes, Value scalar, int64_t run);

  /// Without a copy, if the program has the matrix as it is needed.
  std::optional<View> reshape();
  View compute();

private:
  size_t getDim(Axis axis) const {
    return llvm::find(axes, axis) - axes.begin();
  }
  /// The divisor of `digit` in elements of this matrix.
  int64_t getDivisor(const Position::Digit &digit) const {
    return digit.axis == Axis::Feature ? digit.divisor / run : digit.divisor;
  }
  std::pair<Value, AffineMap> getInput(const Read &read);

  ImplicitLocOpBuilder &b;
  const Formula &formula;
  Axes axes;
  SmallVector<int64_t> shape;
  Value scalar;
  int64_t run;
};
} // namespace

OperandBuilder::OperandBuilder(ImplicitLocOpBuilder &b,
                               const Decoding &decoding, ArrayRef<Axis> axes,
                               Value scalar, int64_t run)
    : b(b), formula(*decoding.formula), axes(axes),
      shape(axes.size(), decoding.batch), scalar(scalar), run(run) {
  int64_t bytes = decoding.features / decoding.quantization.getPerByte();
  shape[getDim(Axis::Unit)] = decoding.units;
  shape[getDim(Axis::Feature)] = run ? llvm::divideCeilSigned(bytes, run) : 1;
}

/// Where `read` lies in the row-major order of its source.
static Position flatten(const Read &read) {
  auto type = dyn_cast<ShapedType>(read.source.getType());
  return type && type.getRank() > 0
             ? Position::linearize(read.indices, type.getShape())
             : Position::getUnknown();
}

std::optional<View> OperandBuilder::reshape() {
  const Read *read = formula.getRead(scalar);
  Position flat = read ? flatten(*read) : Position::getUnknown();
  if (!flat.isKnown() || scalar.getType().getIntOrFloatBitWidth() < 8)
    return std::nullopt;

  // The source may have more units than are used, but nothing else.
  auto type = cast<RankedTensorType>(read->source.getType());
  size_t unitDim = getDim(Axis::Unit);
  SmallVector<int64_t> stored = shape;
  stored[unitDim] = 1;
  stored[unitDim] = type.getNumElements() / ShapedType::getNumElements(stored);
  if (ShapedType::getNumElements(stored) != type.getNumElements())
    return std::nullopt;
  Window window{0, 1, shape[unitDim]};
  for (auto [dim, index] : llvm::enumerate(flat.delinearize(stored))) {
    ArrayRef<Position::Digit> digits = index.getDigits();
    if (!index.isKnown() || digits.size() != size_t(shape[dim] > 1))
      return std::nullopt;
    if (dim == unitDim)
      window.offset = index.getOffset();
    for (const Position::Digit &digit : digits) {
      if (digit.axis != axes[dim] || getDivisor(digit) != 1 || !digit.isLeading)
        return std::nullopt;
      if (dim == unitDim)
        window.stride = digit.stride;
    }
  }

  Value tensor = read->source;
  auto allDims = [](size_t rank) {
    return SmallVector<ReassociationIndices>{
        llvm::to_vector<2>(llvm::seq<int64_t>(rank))};
  };
  if (type.getShape() != ArrayRef(stored)) {
    if (type.getRank() > 1)
      tensor =
          tensor::CollapseShapeOp::create(b, tensor, allDims(type.getRank()));
    tensor = tensor::ExpandShapeOp::create(b, type.clone(stored), tensor,
                                           allDims(stored.size()));
  }
  return View{tensor, axes, window};
}

/// A plain loop index would make the source as long as its loop, so a source
/// that is longer is cut to size.
std::pair<Value, AffineMap> OperandBuilder::getInput(const Read &read) {
  SmallVector<AffineExpr> indices;
  SmallVector<int64_t> sizes(View{read.source, {}}.getShape());
  bool isCut = false;
  for (auto [index, size] : llvm::zip_equal(read.indices, sizes)) {
    AffineExpr sum = b.getAffineConstantExpr(index.getOffset());
    for (const Position::Digit &digit : index.getDigits()) {
      AffineExpr value =
          b.getAffineDimExpr(getDim(digit.axis)).floorDiv(getDivisor(digit));
      sum = sum + (digit.isLeading ? value : value % digit.size) * digit.stride;
    }
    indices.push_back(sum);
    if (auto loop = dyn_cast<AffineDimExpr>(sum))
      isCut |= std::exchange(size, shape[loop.getPosition()]) !=
               shape[loop.getPosition()];
  }
  Value source = read.source;
  if (isCut) {
    SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
    SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
    source = tensor::ExtractSliceOp::create(
        b, source, offsets, getAsIndexOpFoldResult(b.getContext(), sizes),
        strides);
  }
  return {source, AffineMap::get(axes.size(), 0, indices, b.getContext())};
}

View OperandBuilder::compute() {
  Type type = scalar.getType();
  if (type.getIntOrFloatBitWidth() < 8)
    type = b.getI8Type();
  Value empty = tensor::EmptyOp::create(b, shape, type);

  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (Value input : Formula::getInputs(scalar))
    std::tie(inputs.emplace_back(), maps.emplace_back()) =
        getInput(*formula.getRead(input));
  maps.push_back(b.getMultiDimIdentityMap(axes.size()));

  auto buildBody = [&](OpBuilder &, Location, ValueRange arguments) {
    Value value = formula.emit(b, scalar, arguments.drop_back());
    if (value.getType() != type)
      value = arith::ExtUIOp::create(b, type, value);
    linalg::YieldOp::create(b, value);
  };
  SmallVector<utils::IteratorType> kinds(axes.size(),
                                         utils::IteratorType::parallel);
  return {linalg::GenericOp::create(b, empty.getType(), inputs, empty, maps,
                                    kinds, buildBody)
              .getResult(0),
          axes};
}

SmallVector<View> glu::buildOperands(ImplicitLocOpBuilder &b,
                                     const Decoding &decoding) {
  // The codes choose the order, as they are the most to copy.
  Position flat =
      flatten(*decoding.formula->getRead(decoding.operands.front()));
  const auto *fastest =
      llvm::min_element(flat.getDigits(), [](const auto &lhs, const auto &rhs) {
        return lhs.stride < rhs.stride;
      });
  Axes axes{Axis::Unit, Axis::Feature};
  if (fastest != flat.getDigits().end() && fastest->axis == Axis::Unit)
    std::swap(axes[0], axes[1]);
  if (decoding.batch != 1)
    axes.insert(axes.begin(), Axis::Batch);

  SmallVector<int64_t> runs{1};
  for (FactorAttr factor : decoding.quantization.getFactors())
    runs.push_back(factor.getGroup() / decoding.quantization.getPerByte());
  SmallVector<View> views;
  for (auto [scalar, run] : llvm::zip_equal(decoding.operands, runs)) {
    OperandBuilder builder(b, decoding, axes, scalar, run);
    std::optional<View> view = builder.reshape();
    views.push_back(view ? *view : builder.compute());
  }
  return views;
}
