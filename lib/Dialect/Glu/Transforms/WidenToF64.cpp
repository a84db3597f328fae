//===- WidenToF64.cpp - The same program in double precision --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUWIDENTOF64PASS
#include "glu/Dialect/Glu/Transforms/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

static Type widen(Type type) {
  if (!isa<BFloat16Type, Float16Type, Float32Type>(getElementTypeOrSelf(type)))
    return type;
  Type f64 = Float64Type::get(type.getContext());
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(f64) : f64;
}

static SmallVector<Type> widenAll(TypeRange types) {
  return llvm::map_to_vector(types, widen);
}

/// Rounds or extends the floats of `value`.
static Value convert(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    Value empty =
        tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), value),
                                tensor.getElementType());
    return linalg::CopyOp::create(b, value, empty).getResult(0);
  }
  if (getElementTypeOrSelf(type).isF64())
    return arith::ExtFOp::create(b, type, value);
  return arith::TruncFOp::create(b, type, value);
}

/// Converts around `op`, so that it can keep `operandTypes` and its result
/// type.
static void convertAround(Operation *op, TypeRange operandTypes) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (auto [operand, type] :
       llvm::zip_equal(op->getOpOperands(), operandTypes))
    operand.set(convert(b, operand.get(), type));
  b.setInsertionPointAfter(op);
  auto uses = llvm::to_vector(llvm::make_pointer_range(op->getUses()));
  Value result = op->getResult(0);
  Value wide = convert(b, result, widen(result.getType()));
  for (OpOperand *use : uses)
    use->set(wide);
}

/// Bit casts depend on the format. Constants stay so that none is copied.
static bool keepsItsTypes(Operation *op) {
  return op->hasTrait<OpTrait::ConstantLike>() ||
         isa<arith::BitcastOp, tensor::BitcastOp>(op);
}

static void widenTypes(Operation *op) {
  for (Value result : op->getResults())
    result.setType(widen(result.getType()));
  for (Region &region : op->getRegions())
    for (Block &block : region)
      for (Value argument : block.getArguments())
        argument.setType(widen(argument.getType()));
  if (auto function = dyn_cast<func::FuncOp>(op))
    function.setType(FunctionType::get(op->getContext(),
                                       widenAll(function.getArgumentTypes()),
                                       widenAll(function.getResultTypes())));
}

/// Replaces `function`, for callers outside the module, by one that takes the
/// same arguments and calls it.
static LogicalResult keepSignature(func::FuncOp function,
                                   TypeRange argumentTypes,
                                   SymbolTable &symbols) {
  ImplicitLocOpBuilder b(function.getLoc(), function);
  StringAttr name = function.getSymNameAttr();
  if (failed(symbols.renameToUnique(function, {})))
    return function.emitOpError("has uses that cannot be renamed");
  function.setPrivate();
  auto wrapper = func::FuncOp::create(
      b, name, b.getFunctionType(argumentTypes, function.getResultTypes()));
  b.setInsertionPointToStart(wrapper.addEntryBlock());
  auto arguments =
      llvm::map_to_vector(wrapper.getArguments(), [&](Value argument) {
        return convert(b, argument, widen(argument.getType()));
      });
  func::ReturnOp::create(
      b, func::CallOp::create(b, function, arguments).getResults());
  return success();
}

static LogicalResult verifyWidenable(Operation *op) {
  if (isa_and_present<GluDialect>(op->getDialect()))
    return op->emitOpError("must be decomposed before it is widened to f64");
  auto isOpaque = [](Type type) {
    return isa<BaseMemRefType, UnrankedTensorType>(type) && widen(type) != type;
  };
  auto function = dyn_cast<func::FuncOp>(op);
  if (llvm::any_of(function ? TypeRange(function.getArgumentTypes())
                            : TypeRange(op->getResultTypes()),
                   isOpaque))
    return op->emitOpError("cannot be widened to f64: its floats are not in "
                           "scalars, vectors or ranked tensors");
  if (function && function.isExternal())
    return op->emitOpError("cannot be widened to f64 without its body");
  return success();
}

namespace {
struct WidenPass final : glu::impl::GluWidenToF64PassBase<WidenPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<std::pair<Operation *, SmallVector<Type>>> kept;
    WalkResult result = module.walk([&](Operation *op) {
      if (keepsItsTypes(op))
        kept.emplace_back(op, op->getOperandTypes());
      return WalkResult(verifyWidenable(op));
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    SmallVector<std::pair<func::FuncOp, FunctionType>> exported;
    for (auto function : module.getOps<func::FuncOp>())
      if (function.isPublic())
        exported.emplace_back(function, function.getFunctionType());

    module.walk([](Operation *op) {
      if (!keepsItsTypes(op))
        widenTypes(op);
    });
    for (auto &[op, operandTypes] : kept)
      convertAround(op, operandTypes);
    module.walk([](Operation *op) {
      if (isa<arith::ExtFOp, arith::TruncFOp>(op) &&
          op->getOperand(0).getType() == op->getResult(0).getType()) {
        op->replaceAllUsesWith(op->getOperands());
        op->erase();
      }
    });

    SymbolTable symbols(module);
    for (auto [function, type] : exported)
      if (failed(keepSignature(function, type.getInputs(), symbols)))
        return signalPassFailure();
  }
};
} // namespace
