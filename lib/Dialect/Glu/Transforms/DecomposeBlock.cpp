//===- DecomposeBlock.cpp - The block ops as linalg -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DecomposeBlock.h"

#include "Dequantize.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::glu;
using Shape = SmallVector<OpFoldResult>;

namespace {
/// An operand of a `linalg.generic`, and the loops that index it.
struct Access {
  Value value;
  SmallVector<unsigned> loops;
};

/// The leading loops of every op run over the rows: the dimensions of the
/// tokens and, in a mixture, the choices.
class Decomposer {
public:
  Decomposer(ImplicitLocOpBuilder &b, BlockOpInterface op);

  Value emit();

private:
  /// The first `count` loops, then `others`.
  static SmallVector<unsigned> loops(unsigned count,
                                     ArrayRef<unsigned> others = {}) {
    auto all = llvm::to_vector(llvm::seq(count));
    llvm::append_range(all, others);
    return all;
  }
  Value empty(ArrayRef<OpFoldResult> rowShape, Type element);
  Value zeros(ArrayRef<OpFoldResult> shape);
  Value generic(ArrayRef<Access> inputs, const Access &init, unsigned loopCount,
                function_ref<Value(ValueRange)> body);

  Value checkExperts();
  Value gather(Value stack);
  Value multiply(Value tokens, const Weight &weight);
  Value project(Value tokens, const Projection &projection, Value init);
  Value combine(Value results);

  ImplicitLocOpBuilder &b;
  BlockOpInterface op;
  std::optional<Routing> routing;
  Shape rows;
  unsigned tokenDims;
  /// In a mixture: their number, and for each row one that exists.
  Value expertCount, experts;
};
} // namespace

/// The matrix of `weight`, or its stack, as a tensor of its own.
static Weight extractMatrix(ImplicitLocOpBuilder &b, const Weight &weight) {
  auto createEmpty = [&]() -> Weight {
    Shape shape{weight.getUnits(b, b.getLoc()),
                weight.getFeatures(b, b.getLoc())};
    if (weight.isStacked())
      shape.insert(shape.begin(), getDimSize(b, b.getLoc(), weight.value, 0));
    return {tensor::EmptyOp::create(b, shape, weight.getElementType()),
            LayoutAttr::get(b.getContext(), Order::OutIn)};
  };
  // Upstream takes no slice of a tensor without elements.
  if (llvm::is_contained(weight.getType().getShape(), 0))
    return createEmpty();
  if (weight.getQuantization())
    return dequantize(b, weight.resolvePart(b, b.getLoc()));
  if (!weight.layout.isPanels())
    return weight.resolvePart(b, b.getLoc());
  Weight matrix = createEmpty();
  ArrayRef<int64_t> tile = weight.getType().getShape().take_back(2);
  matrix.value =
      linalg::UnPackOp::create(
          b, weight.value, matrix.value,
          ArrayRef<int64_t>{matrix.getUnitDim(), matrix.getFeatureDim()},
          getAsIndexOpFoldResult(b.getContext(), tile))
          .getResult();
  return matrix;
}

static SmallVector<AffineMap> getMaps(ArrayRef<Access> accesses,
                                      unsigned loopCount) {
  return llvm::map_to_vector(accesses, [&](const Access &access) {
    return AffineMap::getMultiDimMapWithTargets(loopCount, access.loops,
                                                access.value.getContext());
  });
}

Decomposer::Decomposer(ImplicitLocOpBuilder &b, BlockOpInterface op)
    : b(b), op(op), routing(op.getRouting()),
      rows(tensor::getMixedSizes(b, b.getLoc(), op.getInput())),
      tokenDims(rows.size() - 1) {
  rows.pop_back();
  if (routing)
    rows.push_back(routing->getChoices(b, b.getLoc()));
}

/// A tensor with `rowShape` for each row.
Value Decomposer::empty(ArrayRef<OpFoldResult> rowShape, Type element) {
  Shape shape = rows;
  llvm::append_range(shape, rowShape);
  return tensor::EmptyOp::create(b, shape, element);
}

Value Decomposer::zeros(ArrayRef<OpFoldResult> shape) {
  Value empty = tensor::EmptyOp::create(b, shape, b.getF32Type());
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  return linalg::FillOp::create(b, zero, empty).getResult(0);
}

/// Loops that do not index `init` are reductions.
Value Decomposer::generic(ArrayRef<Access> inputs, const Access &init,
                          unsigned loopCount,
                          function_ref<Value(ValueRange)> body) {
  SmallVector<utils::IteratorType> kinds(loopCount,
                                         utils::IteratorType::reduction);
  for (unsigned loop : init.loops)
    kinds[loop] = utils::IteratorType::parallel;
  SmallVector<AffineMap> maps = getMaps(inputs, loopCount);
  llvm::append_range(maps, getMaps(init, loopCount));
  auto values = llvm::map_to_vector(
      inputs, [](const Access &input) { return input.value; });
  return linalg::GenericOp::create(
             b, init.value.getType(), values, init.value, maps, kinds,
             [&](OpBuilder &, Location, ValueRange arguments) {
               linalg::YieldOp::create(b, body(arguments));
             })
      .getResult(0);
}

/// Whether `expert`, an integer of the routing, is below `count`.
static Value isExpert(ImplicitLocOpBuilder &b, Value expert, Value count) {
  return arith::CmpIOp::create(
      b, arith::CmpIPredicate::ult,
      arith::IndexCastOp::create(b, b.getIndexType(), expert), count);
}

/// The routing's indices, with the first expert in place of none.
Value Decomposer::checkExperts() {
  SmallVector<unsigned> all = loops(rows.size());
  Type type = getElementTypeOrSelf(routing->experts.value);
  return generic(
      {{routing->experts.value, all}, {routing->weights.value, all}},
      {empty({}, type), all}, rows.size(), [&](ValueRange arguments) -> Value {
        Value expert = arguments[0], weight = arguments[1];
        auto zeroLike = [&](Value value) -> Value {
          return arith::ConstantOp::create(b, b.getZeroAttr(value.getType()));
        };
        Value exists = isExpert(b, expert, expertCount);
        Value isNone = arith::CmpIOp::create(
            b, arith::CmpIPredicate::eq, expert,
            arith::IndexCastOp::create(b, type, expertCount));
        Value isZero = arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ,
                                             weight, zeroLike(weight));
        cf::AssertOp::create(
            b,
            arith::OrIOp::create(b, exists,
                                 arith::AndIOp::create(b, isNone, isZero)),
            kBadExpertMessage);
        return arith::SelectOp::create(b, exists, expert, zeroLike(expert));
      });
}

/// For each row, its expert's part of `stack`.
Value Decomposer::gather(Value stack) {
  Shape shape = tensor::getMixedSizes(b, b.getLoc(), stack);
  unsigned rank = rows.size() + shape.size() - 1;
  Value init = empty(ArrayRef(shape).drop_front(), getElementTypeOrSelf(stack));
  return generic({{experts, loops(rows.size())}}, {init, loops(rank)}, rank,
                 [&](ValueRange arguments) -> Value {
                   SmallVector<Value> indices{arith::IndexCastOp::create(
                       b, b.getIndexType(), arguments[0])};
                   for (unsigned loop : llvm::seq<unsigned>(rows.size(), rank))
                     indices.push_back(linalg::IndexOp::create(b, loop));
                   return tensor::ExtractOp::create(b, stack, indices);
                 });
}

Value Decomposer::multiply(Value tokens, const Weight &weight) {
  unsigned unit = rows.size(), feature = unit + 1;
  Weight matrix = extractMatrix(b, weight);
  std::array matrixLoops{feature, feature};
  matrixLoops[matrix.layout.getUnitDim()] = unit;
  Shape shape = rows;
  shape.push_back(weight.getUnits(b, b.getLoc()));

  Access lhs{tokens,
             loops(cast<ShapedType>(tokens.getType()).getRank() - 1, feature)};
  Access rhs =
      routing ? Access{gather(matrix.value), loops(rows.size(), matrixLoops)}
              : Access{matrix.value, loops(0, matrixLoops)};
  Access sums{zeros(shape), loops(unit + 1)};
  return linalg::ContractOp::create(
             b, sums.value.getType(), ValueRange{lhs.value, rhs.value},
             sums.value,
             b.getAffineMapArrayAttr(getMaps({lhs, rhs, sums}, feature + 1)))
      .getResult(0);
}

/// Applies `projection` to `tokens`, into `init` if that is given.
Value Decomposer::project(Value tokens, const Projection &projection,
                          Value init) {
  unsigned unit = rows.size();
  SmallVector<unsigned> all = loops(unit + 1);
  SmallVector<Access> inputs;
  for (const Weight &weight : projection.weights)
    inputs.push_back({multiply(tokens, weight), all});
  for (const Extra &extra : projection.extras)
    inputs.push_back(extra.variesByExpert()
                         ? Access{gather(extra.value), all}
                         : Access{extra.value, extra.selectDims<unsigned>(
                                                   loops(tokenDims, unit),
                                                   /*choices=*/tokenDims)});
  if (!init)
    init = empty(projection.weights.front().getUnits(b, b.getLoc()),
                 projection.getYielded().getType());
  return generic(inputs, {init, all}, unit + 1, [&](ValueRange arguments) {
    return projection.inlineRegion(b, arguments.drop_back());
  });
}

/// The weighted sum of each token's `results`, as the op's result.
Value Decomposer::combine(Value results) {
  unsigned unit = rows.size();
  Shape shape = tensor::getMixedSizes(b, b.getLoc(), op.getInit());
  Value sums = generic(
      {{results, loops(unit + 1)},
       {routing->experts.value, loops(unit)},
       {routing->weights.value, loops(unit)}},
      {zeros(shape), loops(tokenDims, unit)}, unit + 1,
      [&](ValueRange arguments) -> Value {
        Value weight =
            convertScalarToDtype(b, b.getLoc(), arguments[2], b.getF32Type(),
                                 /*isUnsignedCast=*/false);
        Value term = arith::MulFOp::create(b, arguments[0], weight);
        // Zero times the stand-in for no expert might be NaN.
        Value exists = isExpert(b, arguments[1], expertCount);
        Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
        return arith::AddFOp::create(
            b, arguments[3], arith::SelectOp::create(b, exists, term, zero));
      });
  return linalg::CopyOp::create(b, sums, op.getInit()).getResult(0);
}

Value Decomposer::emit() {
  SmallVector<Projection, 2> projections = op.getProjections();
  if (routing) {
    expertCount =
        b.createOrFold<tensor::DimOp>(projections[0].weights[0].value, 0);
    experts = checkExperts();
  }
  Value tokens = op.getInput();
  for (const Projection &projection : projections) {
    bool isResult = !routing && &projection == &projections.back();
    tokens = project(tokens, projection, isResult ? op.getInit() : Value());
  }
  return routing ? combine(tokens) : tokens;
}

Value glu::decomposeBlock(ImplicitLocOpBuilder &b, BlockOpInterface op) {
  return Decomposer(b, op).emit();
}
