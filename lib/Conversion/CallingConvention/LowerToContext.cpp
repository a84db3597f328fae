//===- LowerToContext.cpp - The C calling convention ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/RuntimeCalls.h"
#include "AbiBuilder.h"
#include "EntryPoints.h"
#include "ParallelLoops.h"
#include "glu/Conversion/Passes.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLULOWERTOCONTEXTPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

using Functions = SetVector<func::FuncOp>;

/// The functions that hold one of `OpTs` or are the runtime's, and those that
/// call one of these.
template <typename... OpTs>
static Functions findFunctionsWith(ModuleOp module) {
  Functions found;
  DenseMap<StringAttr, SmallVector<func::FuncOp>> callers;
  for (auto function : module.getOps<func::FuncOp>()) {
    function.walk([&](Operation *op) {
      if (isa<OpTs...>(op) || op->hasAttr(kRuntimeAttr))
        found.insert(function);
      else if (auto call = dyn_cast<func::CallOp>(op))
        callers[call.getCalleeAttr().getAttr()].push_back(function);
    });
  }
  for (size_t i = 0; i < found.size(); ++i)
    found.insert_range(callers[func::FuncOp(found[i]).getNameAttr()]);
  return found;
}

static SmallVector<func::CallOp>
findCalls(func::FuncOp caller, const Functions &callees, SymbolTable &symbols) {
  SmallVector<func::CallOp> calls;
  caller.walk([&](func::CallOp call) {
    if (callees.contains(symbols.lookup<func::FuncOp>(call.getCallee())))
      calls.push_back(call);
  });
  return calls;
}

/// Makes the context the first argument of `functions`. Entry points have it.
static void passContext(const Functions &functions, SymbolTable &symbols) {
  for (func::FuncOp function : functions) {
    if (function.isPrivate())
      (void)function.insertArgument(
          0, LLVM::LLVMPointerType::get(function.getContext()), {},
          function.getLoc());
    for (func::CallOp call : findCalls(function, functions, symbols))
      if (symbols.lookup<func::FuncOp>(call.getCallee()).isPrivate())
        call->insertOperands(0, function.getArgument(0));
  }
}

namespace {
/// Makes functions return a status after their results.
class StatusLowering {
public:
  StatusLowering(ModuleOp module)
      : symbols(module), fallible(findFunctionsWith<cf::AssertOp>(module)) {}

  void run() {
    for (func::FuncOp function : fallible)
      lower(function);
  }

private:
  void lower(func::FuncOp function);
  Value getMessage(AbiBuilder &b, StringRef text);

  SymbolTable symbols;
  Functions fallible;
  llvm::StringMap<LLVM::GlobalOp> messages;
};
} // namespace

Value StatusLowering::getMessage(AbiBuilder &b, StringRef text) {
  LLVM::GlobalOp &global = messages[text];
  if (!global)
    global = addString(symbols, "message." + Twine(messages.size()), text);
  return LLVM::AddressOfOp::create(b, global);
}

void StatusLowering::lower(func::FuncOp function) {
  AbiBuilder b(function);
  Location loc = function.getLoc();
  Type statusType = b.getI32Type();
  if (function->removeAttr(kRuntimeAttr))
    return function.setType(
        b.getFunctionType(function.getArgumentTypes(), statusType));

  auto getStatus = [&](int64_t status) -> Value {
    return arith::ConstantIntOp::create(b, statusType, status);
  };
  function.walk([&](func::ReturnOp exit) {
    b.setInsertionPoint(exit);
    exit.getOperandsMutable().append(getStatus(GLU_SUCCESS));
  });

  Block *fail =
      b.createBlock(&function.getBody(), function.end(), statusType, loc);
  SmallVector<Value> results;
  for (Type type : function.getResultTypes())
    results.push_back(ub::PoisonOp::create(b, type, nullptr));
  results.push_back(fail->getArgument(0));
  func::ReturnOp::create(b, results);
  function.setType(
      b.getFunctionType(function.getArgumentTypes(), ValueRange(results)));

  Block *report =
      b.createBlock(fail, {statusType, b.getPointerType()}, {loc, loc});
  b.store(report->getArgument(1), function.getArgument(0),
          offsetof(GluContext, message));
  cf::BranchOp::create(b, fail, report->getArgument(0));

  // Replaces `op` with a branch that leaves for `exit` unless `passed`.
  auto branchAt = [&](Operation *op, Value passed, Block *exit,
                      ValueRange why) {
    Block *rest = op->getBlock()->splitBlock(op->getNextNode());
    cf::CondBranchOp::create(b, passed, rest, ValueRange(), exit, why);
    op->erase();
  };
  // Last first, so that each split moves few ops.
  SmallVector<Operation *> exits;
  function.walk([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    if (isa<cf::AssertOp>(op) ||
        (call &&
         fallible.contains(symbols.lookup<func::FuncOp>(call.getCallee()))))
      exits.push_back(op);
  });
  for (Operation *op : llvm::reverse(exits)) {
    b.setInsertionPoint(op);
    if (auto check = dyn_cast<cf::AssertOp>(op)) {
      auto status = check->getAttrOfType<IntegerAttr>(kStatusAttr);
      branchAt(op, check.getArg(), report,
               {getStatus(status ? status.getInt() : int64_t(GLU_CHECK_FAILED)),
                getMessage(b, check.getMsg())});
      continue;
    }
    SmallVector<Type> types(op->getResultTypes());
    types.push_back(statusType);
    ValueRange values =
        func::CallOp::create(b, cast<func::CallOp>(op).getCallee(), types,
                             op->getOperands())
            .getResults();
    op->replaceAllUsesWith(values.drop_back());
    branchAt(op,
             arith::CmpIOp::create(b, arith::CmpIPredicate::eq, values.back(),
                                   getStatus(GLU_SUCCESS)),
             fail, values.back());
  }
  // Conversions pass over blocks that cannot be reached.
  if (report->hasNoPredecessors())
    report->erase();
}

namespace {
struct LowerToContextPass final
    : glu::impl::GluLowerToContextPassBase<LowerToContextPass> {
  void runOnOperation() override;
};
} // namespace

/// Whether a task can run the body of `loop`, as it can those of kernels.
static bool isTask(scf::ForallOp loop, const Functions &needContext,
                   SymbolTable &symbols) {
  WalkResult body = loop.getBody()->walk([&](Operation *op) {
    auto call = dyn_cast<func::CallOp>(op);
    return WalkResult(
        failure(isa<cf::AssertOp, scf::ForallOp, ThreadCountOp>(op) ||
                (call && needContext.contains(
                             symbols.lookup<func::FuncOp>(call.getCallee())))));
  });
  return loop.getRank() == 1 && loop.isNormalized() && !body.wasInterrupted();
}

void LowerToContextPass::runOnOperation() {
  ModuleOp module = getOperation();
  SymbolTable symbols(module);
  for (func::FuncOp function : llvm::to_vector(module.getOps<func::FuncOp>()))
    if (function.isPublic() && failed(addEntryPoints(function, symbols)))
      return signalPassFailure();

  Functions needContext =
      findFunctionsWith<cf::AssertOp, scf::ForallOp, ThreadCountOp>(module);
  passContext(needContext, symbols);
  Outliner outliner(module);
  for (func::FuncOp function : needContext) {
    if (function.isExternal())
      continue;
    Value context = function.getArgument(0);
    function.walk<WalkOrder::PreOrder>([&](scf::ForallOp loop) {
      if (!isTask(loop, needContext, symbols)) {
        loop.emitError("cannot be a task; run --scf-forall-to-for before "
                       "--glu-to-vector");
        signalPassFailure();
        return WalkResult::interrupt();
      }
      lowerParallelLoop(loop, context, outliner);
      return WalkResult::skip();
    });
    function.walk([&](ThreadCountOp op) {
      AbiBuilder b(op);
      op.replaceAllUsesWith(
          b.value(b.loadIndex(context, offsetof(GluContext, threads))));
      op.erase();
    });
  }

  // An early return needs branches.
  OpPassManager toBranches(module.getOperationName());
  toBranches.addPass(createSCFToControlFlowPass());
  if (failed(runPipeline(toBranches, module)))
    return signalPassFailure();
  StatusLowering(module).run();

  // Upstream's conversion carries over neither visibility nor `no_inline`.
  Builder b(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isPrivate() && !function.isExternal())
      function->setAttr(
          "llvm.linkage",
          LLVM::LinkageAttr::get(&getContext(), LLVM::Linkage::Internal));
    if (function.getNoInline())
      function->setAttr("passthrough", b.getStrArrayAttr({"noinline"}));
  }
}
