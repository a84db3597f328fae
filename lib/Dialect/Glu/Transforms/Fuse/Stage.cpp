//===- Stage.cpp - From tensor ops to one scalar function -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stage.h"

#include "ScalarBuilder.h"
#include "Slice.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// A call that the tracer has entered, or the function where it began.
struct Frame {
  explicit Frame(Operation *call = nullptr, Frame *caller = nullptr)
      : call(call), caller(caller) {}

  Operation *call;
  Frame *caller;
  DenseMap<Value, SmallVector<std::pair<View, Value>, 1>> traced;
};

/// An argument of the scalar function: the sums of a weight, or an extra.
struct Leaf {
  View view;
  bool isSum;
  Value scalar;
};

/// Walks back from a tensor. Each step returns the scalar that an element
/// equals, or null after noting an obstacle.
class Tracer {
public:
  Tracer(Dataflow &flow, const Cone &cone, ArrayRef<Contraction> contractions,
         const Sum *combiner = nullptr)
      : flow(flow), cone(cone), contractions(contractions), combiner(combiner),
        scalars(contractions.front().op->getLoc()) {}

  OrObstacle<Stage> run(const View &result, Type type);

private:
  static constexpr unsigned kMaxSteps = 8 * Dataflow::kMaxConeSize;

  Value trace(const View &view, Frame &frame);
  Value traceOnce(const View &view, Frame &frame);
  Value traceOp(Operation *op, const View &view, Frame &frame);
  Value traceOperand(OpOperand &operand, const View &view, Frame &frame);
  Value traceBody(linalg::LinalgOp op, ArrayRef<Operation *> ops, Value result,
                  const View &view, Frame &frame);
  Value traceSum(const Contraction &contraction, const View &view,
                 Frame &frame);
  Value traceExtra(const View &view, Frame &frame);
  Value apply(Operation *op, function_ref<Value(OpOperand &)> getOperand);
  Value getLeaf(const View &view, bool isSum);

  template <typename... Args>
  Value fail(Location loc, const char *format, Args... args) {
    obstacle = Obstacle{llvm::formatv(format, args...), loc};
    return nullptr;
  }

  Dataflow &flow;
  const Cone &cone;
  ArrayRef<Contraction> contractions;
  const Sum *combiner;
  ScalarBuilder scalars;
  SmallVector<Leaf> leaves;
  std::optional<Obstacle> obstacle;
  unsigned steps = 0;
};
} // namespace

Value Tracer::getLeaf(const View &view, bool isSum) {
  for (const Leaf &leaf : leaves)
    if (leaf.isSum == isSum && leaf.view.value == view.value &&
        leaf.view.hasLabels(view.axes) && leaf.view.window == view.window &&
        leaf.view.run == view.run)
      return leaf.scalar;
  Type type = view.getElementType();
  if (!isKernelType(type) && !(combiner && type.isSignlessIntOrIndex()))
    return fail(view.value.getLoc(),
                "an operand holds {0}, not f32, bf16 or f16", type);
  if (isSum)
    type = Float32Type::get(type.getContext());
  leaves.push_back({view, isSum, scalars.addArgument(type)});
  return leaves.back().scalar;
}

Value Tracer::traceSum(const Contraction &contraction, const View &view,
                       Frame &frame) {
  Location loc = contraction.op->getLoc();
  for (Type type : {view.getElementType(), contraction.input.getElementType()})
    if (!isKernelType(type))
      return fail(loc, "a projection works in {0}, not f32, bf16 or f16", type);
  if (view.repeats.any() || view.run != contraction.result.run ||
      !view.hasLabels(contraction.result.axes))
    return fail(loc, "a projection is not read token by token, unit by unit");

  Value sum = getLeaf(contraction.getMatrix(flow, view.window), /*isSum=*/true);
  View accumulator = view;
  accumulator.value = contraction.getAccumulator();
  if (!sum || !accumulator.value)
    return sum;
  Value start = trace(accumulator, frame);
  if (!start)
    return nullptr;
  if (matchPattern(start, m_AnyZeroFloat()))
    return sum;
  return scalars.create<arith::AddFOp>(sum, start);
}

Value Tracer::traceExtra(const View &view, Frame &frame) {
  SmallVector<View> sources = getSources(flow, view);
  const View &origin = sources.back();
  if (flow.isConstant(origin.value))
    if (Value constant = traceOp(origin.value.getDefiningOp(), origin, frame))
      return constant;
  return getLeaf(pickSource(sources, {Axes(ArrayRef(kAxes))}),
                 /*isSum=*/false);
}

Value Tracer::apply(Operation *op,
                    function_ref<Value(OpOperand &)> getOperand) {
  SmallVector<Value> operands;
  for (OpOperand &operand : op->getOpOperands())
    if (!operands.emplace_back(getOperand(operand)))
      return nullptr;
  if (Value result = scalars.apply(op, operands))
    return result;
  return fail(op->getLoc(), "'{0}' depends on the bits of a narrow float",
              op->getName());
}

Value Tracer::traceOperand(OpOperand &operand, const View &view, Frame &frame) {
  if (std::optional<View> source = viewOperand(flow, view, operand))
    return trace(*source, frame);
  Operation *op = operand.getOwner();
  return fail(op->getLoc(),
              "'{0}' does not keep tokens and units apart and in order",
              op->getName());
}

/// `result` is a value in the body of `op`, which `ops` compute.
Value Tracer::traceBody(linalg::LinalgOp op, ArrayRef<Operation *> ops,
                        Value result, const View &view, Frame &frame) {
  Block *body = op.getBlock();
  IRMapping mapping;
  auto getScalar = [&](Value value) -> Value {
    if (Value known = mapping.lookupOrNull(value))
      return known;
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && argument.getOwner() == body)
      return traceOperand(*op.getMatchingOpOperand(argument), view, frame);
    return trace({value, {}}, frame);
  };
  for (Operation *nested : ops) {
    if (isa<arith::ConstantOp>(nested))
      continue;
    Value scalar =
        apply(nested, [&](OpOperand &use) { return getScalar(use.get()); });
    if (!scalar)
      return nullptr;
    mapping.map(nested->getResult(0), scalar);
  }
  return getScalar(result);
}

Value Tracer::traceOp(Operation *op, const View &view, Frame &frame) {
  if (Attribute attr; matchPattern(op, m_Constant(&attr))) {
    if (auto splat = dyn_cast<SplatElementsAttr>(attr))
      attr = splat.getSplatValue<Attribute>();
    if (isa<FloatAttr, IntegerAttr>(attr))
      return scalars.getConstant(cast<TypedAttr>(attr));
  }
  if (!flow.isTransparent(op))
    return fail(op->getLoc(), "'{0}' is not elementwise", op->getName());
  if (std::optional<Slice> slice = matchSlice(flow, op))
    return traceOperand(*slice->source, view, frame);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    Block *body = structured.getBlock();
    return traceBody(
        structured,
        llvm::to_vector(llvm::make_pointer_range(body->without_terminator())),
        body->getTerminator()->getOperand(0), view, frame);
  }
  if (isArithmetic(op))
    return apply(op, [&](OpOperand &operand) {
      return traceOperand(operand, view, frame);
    });
  if (Block *body = flow.getCalleeBody(op)) {
    Frame callee(op, &frame);
    View returned = view;
    returned.value = body->getTerminator()->getOperand(0);
    return trace(returned, callee);
  }
  return traceOperand(op->getOpOperand(0), view, frame);
}

Value Tracer::traceOnce(const View &view, Frame &frame) {
  Operation *op = view.value.getDefiningOp();
  if (frame.call && !op) {
    View passed = view;
    passed.value =
        frame.call->getOperand(cast<BlockArgument>(view.value).getArgNumber());
    return trace(passed, *frame.caller);
  }
  for (const Contraction &contraction : contractions)
    if (contraction.result.value == view.value)
      return traceSum(contraction, view, frame);
  if (combiner && combiner->op == op)
    return traceBody(cast<linalg::LinalgOp>(op), combiner->steps,
                     combiner->term, view, frame);
  if (frame.call || cone.ops.contains(op))
    return traceOp(op, view, frame);
  return traceExtra(view, frame);
}

Value Tracer::trace(const View &view, Frame &frame) {
  for (const auto &[known, scalar] : frame.traced[view.value])
    if (known == view)
      return scalar;
  if (++steps > kMaxSteps)
    return fail(view.value.getLoc(), "the gate has more than {0} ops",
                kMaxSteps);
  Value scalar = traceOnce(view, frame);
  frame.traced[view.value].emplace_back(view, scalar);
  return scalar;
}

/// Whether `body` does more to its sums than scale them, by what is the same
/// for all tokens or for all units, and add to them.
static bool isGate(Block &body, size_t sums, ArrayRef<View> extras) {
  DenseSet<Value> ofSums(llvm::from_range,
                         body.getArguments().take_front(sums));
  DenseSet<Value> perElement = ofSums;
  for (auto [extra, argument] :
       llvm::zip(extras, body.getArguments().drop_front(sums)))
    if (extra.has(Axis::Token) && extra.has(Axis::Unit))
      perElement.insert(argument);

  for (Operation &op : body.without_terminator()) {
    auto count = [&](const DenseSet<Value> &values) {
      return llvm::count_if(op.getOperands(),
                            [&](Value x) { return values.contains(x); });
    };
    if (count(perElement) > 0)
      perElement.insert(op.getResult(0));
    if (count(ofSums) == 0)
      continue;
    ofSums.insert(op.getResult(0));
    bool scales =
        isa<arith::MulFOp>(op)
            ? count(perElement) == 1
            : isa<arith::DivFOp>(op) && !perElement.contains(op.getOperand(1));
    if (!scales && !isa<arith::AddFOp, arith::SubFOp, arith::NegFOp,
                        arith::ExtFOp, arith::TruncFOp>(op))
      return true;
  }
  return false;
}

/// How much happens to `sum` before it meets `other`: the number of functions
/// beyond arithmetic, then of all ops.
static std::pair<int, int> measureActivation(Value sum, Value other) {
  DenseSet<Value> ofSum{sum}, ofOther{other};
  std::pair<int, int> measure;
  for (Operation &op : sum.getParentBlock()->without_terminator()) {
    auto reads = [&](const DenseSet<Value> &values) {
      return llvm::any_of(op.getOperands(),
                          [&](Value x) { return values.contains(x); });
    };
    if (reads(ofOther)) {
      ofOther.insert(op.getResult(0));
    } else if (reads(ofSum)) {
      ofSum.insert(op.getResult(0));
      measure.first += !isa<arith::ArithDialect>(op.getDialect());
      ++measure.second;
    }
  }
  return measure;
}

OrObstacle<Stage> Tracer::run(const View &result, Type type) {
  if (!isKernelType(type))
    return Obstacle{
        llvm::formatv("the result holds {0}, not f32, bf16 or f16", type),
        result.value.getLoc()};
  Frame frame;
  Value scalar = trace(result, frame);
  if (!scalar)
    return *obstacle;

  SmallVector<unsigned> used = scalars.getUsedArguments(scalar);
  llvm::sort(used, [&](unsigned lhs, unsigned rhs) {
    return std::pair(!leaves[lhs].isSum, lhs) <
           std::pair(!leaves[rhs].isSum, rhs);
  });
  size_t sums =
      llvm::count_if(used, [&](unsigned i) { return leaves[i].isSum; });
  if (sums != 1 && sums != 2)
    return Obstacle{llvm::formatv("the gate joins {0} projections", sums),
                    result.value.getLoc()};
  std::unique_ptr<Block> body = scalars.extract(used, scalar, type);
  if (sums == 2) {
    // Either order computes the same. The activated sum is the one called gate.
    Value first = body->getArgument(0), second = body->getArgument(1);
    if (measureActivation(first, second) < measureActivation(second, first)) {
      std::swap(used[0], used[1]);
      body = scalars.extract(used, scalar, type);
    }
  }

  Stage stage{result, {}, {}, std::move(body), false};
  for (unsigned position : used) {
    const Leaf &leaf = leaves[position];
    if (leaf.isSum)
      stage.weights.push_back(leaf.view);
    else
      stage.extras.push_back(leaf.view);
  }
  stage.isGate = isGate(*stage.body, sums, stage.extras);
  return stage;
}

OrObstacle<Stage> glu::traceStage(Dataflow &flow, const Cone &cone,
                                  ArrayRef<Contraction> contractions,
                                  const View &result, Type type) {
  return Tracer(flow, cone, contractions).run(result, type);
}

OrObstacle<Stage> glu::traceTerms(Dataflow &flow, const Cone &cone,
                                  const Contraction &contraction,
                                  const Sum &sum, const View &result) {
  return Tracer(flow, cone, contraction, &sum)
      .run(result, Float32Type::get(sum.op->getContext()));
}
