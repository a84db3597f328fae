//===- Pack.cpp - Move the packing of weights into a prepare function -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/Quantization.h"
#include "glu/Schedule/Blocks.h"
#include "glu/Schedule/Geometry.h"
#include "glu/Schedule/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPACKPASS
#include "glu/Schedule/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

namespace {
struct PanelShape {
  int64_t units, depth;
  bool isCompact = false;
};

/// Fills the prepare function of one function.
class Packer {
public:
  Packer(func::FuncOp function, func::FuncOp prepare)
      : function(function), prepare(prepare),
        b(ImplicitLocOpBuilder::atBlockEnd(prepare.getLoc(),
                                           prepare.addEntryBlock())) {
    inPrepare.map(function.getArguments(), prepare.getArguments());
  }

  /// Makes the op of `weight` read panels, if they can be made ahead of a call.
  void pack(const Weight &weight, PanelShape panel);

  /// Updates both signatures.
  void finish();

private:
  /// `value` as the prepare function computes it, or null if it cannot.
  Value moveToPrepare(Value value, bool mayCompute);
  /// Packs one operand that has been moved. Returns its argument of `function`.
  Weight packMatrix(const Weight &weight, PanelShape panel);

  func::FuncOp function, prepare;
  ImplicitLocOpBuilder b;
  IRMapping inPrepare;
  /// For each source, layout and type of panels, its argument of `function`.
  DenseMap<std::tuple<Value, Attribute, Type>, std::pair<Value, LayoutAttr>>
      packed;
  SmallVector<Value> results;
};
} // namespace

/// Whether `op` only copies a weight, or computes it element by element.
static bool isElementwise(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return structured.getNumReductionLoops() == 0 && isMemoryEffectFree(op);
  return isa_and_present<tensor::TensorDialect, arith::ArithDialect>(
      op->getDialect());
}

Value Packer::moveToPrepare(Value value, bool mayCompute) {
  Operation *op = value.getDefiningOp();
  bool isView =
      isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                      tensor::ExpandShapeOp, tensor::ExtractSliceOp>(op);
  if (op && !isView && !matchPattern(value, m_Constant()) &&
      !(mayCompute && isElementwise(op)))
    return nullptr;
  if (Value moved = inPrepare.lookupOrNull(value); moved || !op)
    return moved;
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  for (Value input : inputs)
    if (!moveToPrepare(input, mayCompute))
      return nullptr;
  b.clone(*op, inPrepare);
  return inPrepare.lookup(value);
}

Weight Packer::packMatrix(const Weight &weight, PanelShape panel) {
  int64_t steps =
      countPanelSteps(weight.getStaticFeatures(), panel.depth, panel.isCompact);
  if (QuantizationAttr codes = weight.getQuantization()) {
    panel.depth = kQuadFeatures;
    steps =
        llvm::divideCeilSigned(weight.getStaticFeatures(), kPacketFeatures) *
        codes.getBits();
  }
  SmallVector<int64_t> shape(weight.getType().getShape().drop_back(2));
  shape.append({llvm::divideCeilSigned(weight.getStaticUnits(), panel.units),
                steps, panel.units, panel.depth});
  RankedTensorType type = cast<RankedTensorType>(weight.getType().clone(shape));

  Value source = inPrepare.lookup(weight.value);
  auto &[argument, layout] = packed[{source, weight.layout, type}];
  if (!argument) {
    Value init = tensor::EmptyOp::create(b, type, ValueRange());
    auto pack =
        PackOp::create(b, type, source, init, weight.layout, panel.isCompact);
    results.push_back(pack.getResult());
    argument = function.front().addArgument(type, b.getLoc());
    layout = pack.getPackedWeight().layout;
  }
  return {argument, layout};
}

void Packer::pack(const Weight &weight, PanelShape panel) {
  // Fusion leaves small ops in front of codes and factors.
  auto canMove = [&](Value value) {
    return moveToPrepare(value, /*mayCompute=*/!!weight.getQuantization()) !=
           nullptr;
  };
  if (weight.layout.isPanels() || !weight.getType().hasStaticShape() ||
      !isa<TensorType>(weight.getType()) || !canMove(weight.value) ||
      !llvm::all_of(weight.factors, canMove))
    return;

  b.setLoc(weight.operand->getOwner()->getLoc());
  Weight panels = packMatrix(weight, panel);
  for (size_t position : llvm::seq(weight.factors.size()))
    panels.factors.push_back(
        packMatrix(weight.getFactor(position), {panel.units, /*depth=*/1})
            .value);
  weight.replaceWith(panels);
}

void Packer::finish() {
  func::ReturnOp::create(b, results);
  prepare.setType(b.getFunctionType(prepare.getArgumentTypes(),
                                    ValueRange(results).getTypes()));
  function.setType(b.getFunctionType(function.front().getArgumentTypes(),
                                     function.getResultTypes()));
}

/// The inner form, which a user may have asked for, does not read panels.
static bool acceptsPanels(BlockOpInterface op, size_t projection) {
  return llvm::none_of(
      op.getSchedules<ScheduleAttr>(), [&](ScheduleAttr schedule) {
        return schedule.getTilings()[projection].getForm() == Form::Inner;
      });
}

/// Whether `weight` may gain by the compact layout. Its values decide the rest.
static bool suitsCompact(BlockOpInterface op, size_t projection,
                         const Weight &weight) {
  // Smaller matrices stay in a cache, and more tokens do not wait for memory.
  constexpr int64_t kMinElements = 1 << 16, kMaxTokens = 8;
  bool hasFewTokens =
      op.getRouting() || getStaticTokens(op).value_or(1) <= kMaxTokens;
  bool fitsSchedules =
      llvm::all_of(op.getSchedules<ScheduleAttr>(), [&](ScheduleAttr schedule) {
        return schedule.getTilings()[projection].getDepth() %
                   kCompactFeatures ==
               0;
      });
  return isa<BFloat16Type, Float32Type>(weight.getType().getElementType()) &&
         weight.getType().hasStaticShape() &&
         weight.getStaticFeatures() * weight.getStaticUnits() >= kMinElements &&
         hasFewTokens && fitsSchedules;
}

static LogicalResult packWeights(func::FuncOp function, SymbolTable &symbols,
                                 const CpuTarget &target, bool mayCompact) {
  std::string name = (function.getName() + kPrepareSuffix).str();
  if (symbols.lookup(name))
    return function.emitError()
           << "cannot prepare weights: the name @" << name << " is taken";
  if (!SymbolTable::symbolKnownUseEmpty(function, symbols.getOp()))
    return function.emitError("cannot prepare the weights of a function that "
                              "is called; run --inline first");
  auto prepare =
      func::FuncOp::create(function.getLoc(), name,
                           FunctionType::get(function.getContext(),
                                             function.getArgumentTypes(), {}));
  symbols.insert(prepare, Block::iterator(function));

  Packer packer(function, prepare);
  function.walk([&](BlockOpInterface op) {
    for (auto [index, projection, dot] :
         llvm::enumerate(op.getProjections(), selectDotSteps(op, target)))
      if (acceptsPanels(op, index))
        for (const Weight &weight : projection.weights)
          packer.pack(weight, {target.panelVectors * dot.lanes, dot.depth,
                               mayCompact && suitsCompact(op, index, weight)});
  });
  packer.finish();
  return success();
}

namespace {
struct PackPass final : glu::impl::GluPackPassBase<PackPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<CpuTarget> cpu = CpuTarget::lookup(target, module.getLoc());
    if (failed(cpu))
      return signalPassFailure();
    SymbolTable symbols(module);
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic() &&
          failed(packWeights(function, symbols, *cpu, compact)))
        return signalPassFailure();
  }
};
} // namespace
