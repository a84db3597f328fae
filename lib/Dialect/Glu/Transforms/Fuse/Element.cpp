//===- Element.cpp - Follows one element back through the program ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dataflow.h"
#include "Formula.h"
#include "Sizes.h"
#include "Slice.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::glu;

using Indices = SmallVector<Position>;

/// A byte reaches no further. A larger constant is a weight, and is not read.
constexpr int64_t kMaxTableSize = 256;

static bool isArithType(Type type) {
  return type.isSignlessIntOrIndexOrFloat();
}

static bool isMatrixElement(ArrayRef<Position> indices) {
  return llvm::any_of(indices, [](const Position &index) {
    return index.variesWith(Axis::Unit) || index.variesWith(Axis::Feature);
  });
}

namespace {
/// A call or a linalg op that the tracer has entered, or where it began.
struct Scope {
  Operation *owner = nullptr;
  Scope *parent = nullptr;
  /// The iteration of a linalg op.
  Indices loops = {};
  DenseMap<Value, SmallVector<std::pair<Indices, Value>, 1>> traced{};
};

/// Each step returns a value of the formula, or null.
class ElementTracer {
public:
  ElementTracer(Dataflow &flow, Formula &formula, Lookup *lookup)
      : flow(flow), formula(formula), lookup(lookup) {}

  Value trace(Value value, ArrayRef<Position> indices, Scope &scope);

private:
  static constexpr unsigned kMaxDepth = 256, kMaxSteps = 16 * kMaxTableSize;

  Value traceArgument(BlockArgument argument, ArrayRef<Position> indices,
                      Scope &scope);
  Value traceOp(Operation *op, ArrayRef<Position> indices, Scope &scope);
  Value traceConstant(Attribute attr, ArrayRef<Position> indices);
  Value traceLinalg(linalg::LinalgOp op, ArrayRef<Position> indices,
                    Scope &scope);
  Value traceSlice(tensor::ExtractSliceOp op, ArrayRef<Position> indices,
                   Scope &scope);
  Value traceConcat(tensor::ConcatOp op, ArrayRef<Position> indices,
                    Scope &scope);
  LogicalResult traceAsserts(linalg::LinalgOp op, Scope &body);
  Value traceExtract(tensor::ExtractOp op, Scope &scope);
  Value traceGather(tensor::ExtractOp op, Indices indices, Scope &scope);
  Value traceTable(tensor::ExtractOp op, Scope &scope);
  Value traceArithmetic(Operation *op, ArrayRef<Position> indices,
                        Scope &scope);

  /// Between integers and the positions that they hold.
  Position getPosition(Value value) const;
  Value getValue(const Position &position, Type type);
  Indices tracePositions(ValueRange values, Scope &scope);

  Dataflow &flow;
  Formula &formula;
  Lookup *lookup;
  StringRef obstacle;
  unsigned depth = 0, steps = 0;
};
} // namespace

Position ElementTracer::getPosition(Value value) const {
  if (!value)
    return Position::getUnknown();
  if (APInt number; matchPattern(value, m_ConstantInt(&number)))
    return number.trySExtValue().value_or(-1);
  const Read *read = formula.getRead(value);
  return read && !read->source ? read->indices[0] : Position::getUnknown();
}

Value ElementTracer::getValue(const Position &position, Type type) {
  // What fits as a signed number means the same to signed and unsigned ops.
  unsigned width =
      type.isIndex() ? 64 : std::min(type.getIntOrFloatBitWidth(), 64U);
  if (!position.isBelow(llvm::maxIntN(width)))
    return nullptr;
  if (position.isConstant())
    return formula.getConstant(IntegerAttr::get(type, position.getOffset()));
  return formula.read({nullptr, {position}}, type);
}

Indices ElementTracer::tracePositions(ValueRange values, Scope &scope) {
  return llvm::map_to_vector(
      values, [&](Value x) { return getPosition(trace(x, {}, scope)); });
}

Value ElementTracer::traceConstant(Attribute attr, ArrayRef<Position> indices) {
  if (DenseElementsAttr dense = getDense(attr, kMaxTableSize)) {
    Position flat =
        dense.isSplat()
            ? Position()
            : Position::linearize(indices, dense.getType().getShape());
    if (flat.isConstant())
      attr = dense.getValues<Attribute>()[flat.getOffset()];
  }
  return isa<IntegerAttr, FloatAttr>(attr) &&
                 isArithType(cast<TypedAttr>(attr).getType())
             ? formula.getConstant(cast<TypedAttr>(attr))
             : nullptr;
}

/// Notes what a gather asserts. Fails if it has any other effect.
LogicalResult ElementTracer::traceAsserts(linalg::LinalgOp op, Scope &body) {
  if (!lookup || !isMatrixElement(body.loops) || !op.hasPureTensorSemantics())
    return failure();
  for (Operation &nested : *op.getBlock()) {
    if (isMemoryEffectFree(&nested))
      continue;
    auto check = dyn_cast<cf::AssertOp>(nested);
    Value condition = check ? trace(check.getArg(), {}, body) : nullptr;
    if (!condition)
      return failure();
    lookup->conditions.push_back(condition);
  }
  lookup->asserters.push_back(op);
  return success();
}

Value ElementTracer::traceLinalg(linalg::LinalgOp op,
                                 ArrayRef<Position> indices, Scope &scope) {
  AffineMap map = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!map.isProjectedPermutation())
    return nullptr;
  // JAX checks an index with a reduction of one element.
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    if (!map.isFunctionOfDim(loop) && op.getStaticLoopRanges()[loop] != 1)
      return nullptr;
  Scope body{op, &scope, Indices(op.getNumLoops())};
  for (auto [dim, index] : llvm::enumerate(indices))
    body.loops[map.getDimPosition(dim)] = index;
  if (!isMemoryEffectFree(op) && failed(traceAsserts(op, body)))
    return nullptr;
  return trace(op.getBlock()->getTerminator()->getOperand(0), {}, body);
}

Value ElementTracer::traceSlice(tensor::ExtractSliceOp op,
                                ArrayRef<Position> indices, Scope &scope) {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Indices source;
  for (auto [dim, offset, stride, size] : llvm::enumerate(
           op.getStaticOffsets(), op.getStaticStrides(), op.getMixedSizes())) {
    source.push_back(dropped[dim] ? Position(offset)
                                  : indices.consume_front() * stride + offset);
    if (source.back().isDynamic() &&
        !isSameSize(flow, op.getSource(), dim, size))
      return nullptr;
  }
  return trace(op.getSource(), source, scope);
}

Value ElementTracer::traceConcat(tensor::ConcatOp op,
                                 ArrayRef<Position> indices, Scope &scope) {
  Indices source(indices);
  Position &index = source[op.getDim()];
  for (Value piece : op.getInputs()) {
    int64_t size = cast<ShapedType>(piece.getType()).getDimSize(op.getDim());
    if (ShapedType::isDynamic(size))
      return nullptr;
    if (index.isBelow(size))
      return trace(piece, source, scope);
    index = index - size;
  }
  return nullptr;
}

Value ElementTracer::traceExtract(tensor::ExtractOp op, Scope &scope) {
  Indices indices;
  for (auto [dim, index] : llvm::enumerate(op.getIndices())) {
    std::optional<unsigned> loop =
        scope.loops.empty() ? std::nullopt
                            : matchLoopIndex(flow, index, op.getTensor(), dim);
    indices.push_back(loop ? scope.loops[*loop]
                           : getPosition(trace(index, {}, scope)));
  }
  if (llvm::all_of(indices, std::mem_fn(&Position::isKnown)))
    return trace(op.getTensor(), indices, scope);
  return lookup && isMatrixElement(indices) ? traceGather(op, indices, scope)
                                            : traceTable(op, scope);
}

Value ElementTracer::traceGather(tensor::ExtractOp op, Indices indices,
                                 Scope &scope) {
  size_t dim = llvm::find_if_not(indices, std::mem_fn(&Position::isKnown)) -
               indices.begin();
  int64_t count = op.getTensor().getType().getDimSize(dim);
  Value index = trace(op.getIndices()[dim], {}, scope);
  if (!index || count < 2 ||
      (lookup->index && (lookup->index != index || lookup->count != count)))
    return nullptr;
  lookup->index = index;
  lookup->count = count;
  indices[dim] = Position(Axis::Batch, count);
  return trace(op.getTensor(), indices, scope);
}

Value ElementTracer::traceTable(tensor::ExtractOp op, Scope &scope) {
  RankedTensorType type = op.getTensor().getType();
  if (type.getRank() != 1 || type.getDimSize(0) < 1 ||
      type.getDimSize(0) > kMaxTableSize)
    return nullptr;
  SmallVector<Attribute> entries;
  for (int64_t index : llvm::seq(type.getDimSize(0))) {
    Value entry = trace(op.getTensor(), Position(index), scope);
    if (!entry || !matchPattern(entry, m_Constant(&entries.emplace_back()))) {
      obstacle = "the table is not a constant";
      return nullptr;
    }
  }
  Value index = trace(op.getIndices()[0], {}, scope);
  if (!index)
    return nullptr;
  Value table = formula.getConstant(DenseElementsAttr::get(type, entries));
  return formula.apply(op, {table, index}, op.getType());
}

static Position applyToPositions(Operation *op, ArrayRef<Position> operands) {
  return TypeSwitch<Operation *, Position>(op)
      .Case<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
            arith::ExtUIOp, arith::TruncIOp>([&](auto) { return operands[0]; })
      .Case([&](arith::AddIOp) { return operands[0] + operands[1]; })
      .Case([&](arith::MulIOp) { return operands[0] * operands[1]; })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(
          [&](auto) { return operands[0].divide(operands[1]).first; })
      .Case<arith::RemUIOp, arith::RemSIOp>(
          [&](auto) { return operands[0].divide(operands[1]).second; })
      .Default(Position::getUnknown());
}

Value ElementTracer::traceArithmetic(Operation *op, ArrayRef<Position> indices,
                                     Scope &scope) {
  // Where a program quantizes, its codes begin.
  if (!OpTrait::hasElementwiseMappableTraits(op) || !isMemoryEffectFree(op) ||
      op->getNumRegions() != 0 || isa<arith::FPToSIOp, arith::FPToUIOp>(op))
    return nullptr;
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    bool isTensor = isa<ShapedType>(operand.getType());
    if (!operands.emplace_back(
            trace(operand, isTensor ? indices : ArrayRef<Position>(), scope)))
      return nullptr;
  }
  if (APInt condition; isa<arith::SelectOp>(op) &&
                       matchPattern(operands[0], m_ConstantInt(&condition)))
    return operands[condition.isZero() ? 2 : 1];

  Type type = getElementTypeOrSelf(op->getResult(0));
  auto positions =
      llvm::map_to_vector(operands, [&](Value x) { return getPosition(x); });
  if (llvm::none_of(positions, [](const Position &position) {
        return position.isKnown() && !position.isConstant();
      }))
    return formula.apply(op, operands, type);
  return type.isIntOrIndex() ? getValue(applyToPositions(op, positions), type)
                             : nullptr;
}

/// StableHLO's lowering leaves such casts around unsigned tensors.
static bool changesSignedness(UnrealizedConversionCastOp op) {
  auto getWidth = [](Value value) {
    auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(value));
    return type ? type.getWidth() : 0;
  };
  unsigned width = getWidth(op.getResult(0));
  return op.getNumOperands() == 1 && width != 0 &&
         width == getWidth(op.getOperand(0)) &&
         succeeded(
             verifyCompatibleShape(op.getOperand(0).getType(), op.getType(0)));
}

Value ElementTracer::traceOp(Operation *op, ArrayRef<Position> indices,
                             Scope &scope) {
  if (op->getNumResults() != 1)
    return nullptr;
  Type type = op->getResult(0).getType();
  if (Attribute attr; matchPattern(op, m_Constant(&attr)))
    return traceConstant(attr, indices);
  if (Block *body = flow.getCalleeBody(op); body && flow.isPureCall(op)) {
    Scope callee{op, &scope};
    return trace(body->getTerminator()->getOperand(0), indices, callee);
  }
  return TypeSwitch<Operation *, Value>(op)
      .Case(
          [&](linalg::LinalgOp op) { return traceLinalg(op, indices, scope); })
      .Case([&](tensor::ExtractSliceOp op) {
        return traceSlice(op, indices, scope);
      })
      .Case(
          [&](tensor::ConcatOp op) { return traceConcat(op, indices, scope); })
      .Case([&](tensor::ExtractOp op) { return traceExtract(op, scope); })
      .Case([&](tensor::FromElementsOp op) -> Value {
        return op.getNumOperands() == 1 ? trace(op.getOperand(0), {}, scope)
                                        : nullptr;
      })
      .Case<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
            tensor::ReshapeOp>([&](Operation *op) -> Value {
        auto source = cast<ShapedType>(op->getOperand(0).getType());
        if (!source.hasRank() || !cast<ShapedType>(type).hasRank())
          return nullptr;
        Position flat =
            Position::linearize(indices, cast<ShapedType>(type).getShape());
        return trace(op->getOperand(0), flat.delinearize(source.getShape()),
                     scope);
      })
      .Case([&](UnrealizedConversionCastOp op) -> Value {
        return changesSignedness(op) ? trace(op.getOperand(0), indices, scope)
                                     : nullptr;
      })
      .Case([&](linalg::IndexOp op) -> Value {
        return scope.loops.empty() ? nullptr
                                   : getValue(scope.loops[op.getDim()], type);
      })
      .Case([&](affine::AffineApplyOp op) {
        return getValue(
            Position::evaluate(op.getMap().getResult(0),
                               tracePositions(op.getDimOperands(), scope)),
            type);
      })
      .Case([&](tensor::DimOp op) -> Value {
        if (readsElements(op.getSourceMutable()))
          return nullptr;
        return getValue(
            op.getSource().getType().getShape()[*op.getConstantIndex()], type);
      })
      .Case([&](scf::IfOp op) -> Value {
        Value condition = trace(op.getCondition(), {}, scope);
        if (!condition || !matchPattern(condition, m_Constant()) ||
            !scope.owner)
          return nullptr;
        bool isElse = matchPattern(condition, m_Zero());
        return trace((isElse ? op.elseYield() : op.thenYield()).getOperand(0),
                     indices, scope);
      })
      .Default(
          [&](Operation *op) { return traceArithmetic(op, indices, scope); });
}

Value ElementTracer::traceArgument(BlockArgument argument,
                                   ArrayRef<Position> indices, Scope &scope) {
  if (!scope.owner)
    return nullptr;
  OpOperand &operand = scope.owner->getOpOperand(argument.getArgNumber());
  auto op = dyn_cast<linalg::LinalgOp>(scope.owner);
  if (!op)
    return trace(operand.get(), indices, *scope.parent);
  auto read = llvm::map_to_vector(
      op.getMatchingIndexingMap(&operand).getResults(), [&](AffineExpr expr) {
        Position index = Position::evaluate(expr, scope.loops);
        return index.isDynamic() && !isa<AffineDimExpr>(expr)
                   ? Position::getUnknown()
                   : index;
      });
  return trace(operand.get(), read, *scope.parent);
}

/// Whether `value` is a number, or a dense tensor that has all those elements.
/// Each step sees to it that a dynamic index spans its whole dimension.
static bool hasElements(Value value, ArrayRef<Position> indices) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type)
    return value.getType().isIntOrIndexOrFloat();
  return !type.getEncoding() && type.getElementType().isIntOrIndexOrFloat() &&
         llvm::all_of_zip(indices, type.getShape(),
                          [](const Position &index, int64_t size) {
                            return ShapedType::isDynamic(size)
                                       ? index.isKnown() && index.isDynamic()
                                       : index.isBelow(size);
                          });
}

Value ElementTracer::trace(Value value, ArrayRef<Position> indices,
                           Scope &scope) {
  if (isa_and_present<linalg::LinalgOp>(scope.owner) &&
      !scope.owner->getRegion(0).isAncestor(value.getParentRegion()))
    return trace(value, indices, *scope.parent);
  if (!hasElements(value, indices))
    return nullptr;
  for (const auto &[known, scalar] : scope.traced[value])
    if (llvm::equal(known, indices))
      return scalar;

  Value scalar;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Read read{value, Indices(indices)};
  bool isStack = lookup && !scope.owner && read.variesWith(Axis::Batch);
  // `embedding` gathers from a stack whose matrices are flattened.
  bool isFlattened =
      value.getDefiningOp<tensor::CollapseShapeOp>() &&
      llvm::any_of(indices, [](const Position &index) {
        return index.variesWith(Axis::Unit) && index.variesWith(Axis::Feature);
      });
  if ((!isStack || isFlattened) && depth <= kMaxDepth && ++steps <= kMaxSteps)
    scalar = value.getDefiningOp()
                 ? traceOp(value.getDefiningOp(), indices, scope)
                 : traceArgument(cast<BlockArgument>(value), indices, scope);
  // The glu op cannot reach what stands in a callee or a body.
  if (!scalar && !scope.owner && isArithType(getElementTypeOrSelf(value)) &&
      (!lookup || isStack || isMatrixElement(indices) || read.getView())) {
    read.obstacle = std::exchange(obstacle, {});
    scalar = formula.read(std::move(read), getElementTypeOrSelf(value));
  }
  scope.traced[value].emplace_back(indices, scalar);
  return scalar;
}

Value glu::traceElement(Dataflow &flow, Formula &formula, Value tensor,
                        ArrayRef<Position> indices, Lookup *lookup) {
  Scope outermost;
  return ElementTracer(flow, formula, lookup).trace(tensor, indices, outermost);
}
