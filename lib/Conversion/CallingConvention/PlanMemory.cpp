//===- PlanMemory.cpp - Buffers in the caller's memory --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/StridedView.h"
#include "SizeEvaluator.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUPLANMEMORYPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

namespace {
/// A stretch of scratch memory, and the buffers that use it in turn.
struct Slot {
  SmallVector<memref::AllocOp> buffers;
  /// The position in the function of the last op that uses it.
  size_t busyUntil = 0;
  double guessedSize = 0;
};

class MemoryPlanner {
public:
  MemoryPlanner(func::FuncOp function, SymbolTable &symbols)
      : function(function), symbols(symbols), body(function.front()),
        terminator(body.getTerminator()), inputs(function.getArguments()) {}

  LogicalResult run();

private:
  void findResultBuffers();
  void assignSlots();
  FailureOr<SmallVector<Index>> emitOffsets(SizeEvaluator &sizes);
  LogicalResult buildQuery();
  void placeResults();
  void placeScratch();

  func::FuncOp function;
  SymbolTable &symbols;
  Block &body;
  Operation *terminator;
  SmallVector<Value> inputs;
  /// For each result, the buffer that can be the caller's own, or null.
  SmallVector<memref::AllocOp> resultBuffers;
  SmallVector<Slot> slots;
};
} // namespace

void MemoryPlanner::findResultBuffers() {
  for (Value result : terminator->getOperands()) {
    while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                           memref::ExpandShapeOp>(result.getDefiningOp()))
      result = result.getDefiningOp()->getOperand(0);
    auto alloc = result.getDefiningOp<memref::AllocOp>();
    resultBuffers.push_back(llvm::is_contained(resultBuffers, alloc) ? nullptr
                                                                     : alloc);
  }
}

/// Only to keep buffers of like size together.
static double guessSize(MemRefType type) {
  constexpr int64_t kDynamicSize = 64;
  double size = 1;
  for (int64_t dim : type.getShape())
    size *= ShapedType::isDynamic(dim) ? kDynamicSize : dim;
  return size;
}

void MemoryPlanner::assignSlots() {
  DenseMap<Operation *, size_t> positions;
  for (auto [position, op] : llvm::enumerate(body))
    positions[&op] = position;

  struct Lifetime {
    memref::AllocOp alloc;
    size_t order, first, last;
  };
  SmallVector<Lifetime> lifetimes;
  BufferViewFlowAnalysis aliases(function);
  function.walk([&](memref::AllocOp alloc) {
    if (llvm::is_contained(resultBuffers, alloc))
      return;
    Lifetime &life = lifetimes.emplace_back(
        Lifetime{alloc, lifetimes.size(), positions.size(), 0});
    for (Value alias : aliases.resolve(alloc)) {
      for (Operation *user : alias.getUsers()) {
        size_t position = positions[body.findAncestorOpInBlock(*user)];
        life.first = std::min(life.first, position);
        life.last = std::max(life.last, position);
      }
    }
  });
  llvm::sort(lifetimes, [](const Lifetime &lhs, const Lifetime &rhs) {
    return std::tie(lhs.first, lhs.order) < std::tie(rhs.first, rhs.order);
  });

  for (auto [alloc, order, first, last] : lifetimes) {
    double size = guessSize(alloc.getType());
    Slot *best = nullptr;
    for (Slot &slot : slots)
      if (slot.busyUntil < first &&
          (!best || std::abs(slot.guessedSize - size) <
                        std::abs(best->guessedSize - size)))
        best = &slot;
    if (!best)
      best = &slots.emplace_back();
    best->buffers.push_back(alloc);
    best->busyUntil = last;
    best->guessedSize = std::max(best->guessedSize, size);
  }
}

/// Where each slot begins, then where the last one ends.
FailureOr<SmallVector<Index>> MemoryPlanner::emitOffsets(SizeEvaluator &sizes) {
  SmallVector<Index> offsets{0};
  for (const Slot &slot : slots) {
    Index largest = 0;
    for (memref::AllocOp alloc : slot.buffers) {
      FailureOr<Index> bytes = sizes.evaluateBytes(alloc);
      if (failed(bytes))
        return failure();
      largest = max(largest, *bytes);
    }
    offsets.push_back(offsets.back() + roundUp(largest, GLU_SCRATCH_ALIGNMENT));
  }
  return offsets;
}

LogicalResult MemoryPlanner::buildQuery() {
  KernelBuilder b(function);
  auto query =
      func::FuncOp::create(b.getLoc(), (function.getName() + ".query").str(),
                           b.getFunctionType(ValueRange(inputs), {}));
  query.setPrivate();
  function->setAttr(kQueryAttr, FlatSymbolRefAttr::get(symbols.insert(
                                    query, Block::iterator(function))));
  b.setInsertionPointToStart(query.addEntryBlock());
  SizeEvaluator sizes(b, inputs, query.getArguments());

  // These come first, as the sizes may be nonsense unless they hold.
  for (auto check : llvm::make_early_inc_range(body.getOps<cf::AssertOp>())) {
    if (Value condition = sizes.evaluate(check.getArg())) {
      check->remove();
      b.insert(check)->setOperand(0, condition);
    }
  }

  SmallVector<Value> answers;
  for (OpOperand &result : terminator->getOpOperands()) {
    auto type = dyn_cast<MemRefType>(result.get().getType());
    for (int64_t dim : llvm::seq(type ? type.getRank() : 0)) {
      if (!type.isDynamicDim(dim))
        continue;
      Value sized = sizes.evaluate(result.get());
      if (!sized)
        return terminator->emitError()
               << "the size of result " << result.getOperandNumber()
               << " depends on data, but must follow from the arguments' sizes";
      answers.push_back(
          b.value(b.index(memref::getMixedSize(b, b.getLoc(), sized, dim))));
    }
  }
  for (memref::AllocOp alloc : resultBuffers)
    if (alloc && failed(sizes.evaluateBytes(alloc)))
      return failure();
  FailureOr<SmallVector<Index>> offsets = emitOffsets(sizes);
  if (failed(offsets))
    return failure();
  answers.push_back(b.value(offsets->back()));

  func::ReturnOp::create(b, answers);
  query.setType(b.getFunctionType(ValueRange(inputs), ValueRange(answers)));
  return success();
}

static void replace(memref::AllocOp alloc, Value memory) {
  alloc.replaceAllUsesWith(memory);
  alloc.erase();
}

void MemoryPlanner::placeResults() {
  for (auto [result, alloc] :
       llvm::zip_equal(terminator->getOpOperands(), resultBuffers)) {
    Type type = result.get().getType();
    bool isScalar = !isa<MemRefType>(type);
    Value destination = body.addArgument(
        isScalar ? MemRefType::get({}, type) : type, terminator->getLoc());
    KernelBuilder b(alloc ? alloc : terminator);
    if (isScalar) {
      memref::StoreOp::create(b, result.get(), destination, ValueRange());
    } else if (!alloc) {
      memref::CopyOp::create(b, result.get(), destination);
    } else {
      auto sizes =
          llvm::map_to_vector(alloc.getMixedSizes(),
                              [&](OpFoldResult size) { return b.index(size); });
      replace(alloc,
              createStridedView(b, alloc.getType(), destination, /*offset=*/0,
                                sizes, getDenseStrides(sizes)));
    }
  }
}

void MemoryPlanner::placeScratch() {
  KernelBuilder b(&body.front());
  SizeEvaluator sizes(b, inputs, inputs);
  SmallVector<Index> offsets = *emitOffsets(sizes);
  Value scratch = body.addArgument(
      MemRefType::get(ShapedType::kDynamic, b.getI8Type()), function.getLoc());
  for (auto [slot, offset] : llvm::zip(slots, offsets)) {
    for (memref::AllocOp alloc : slot.buffers) {
      b.setInsertionPoint(alloc);
      replace(alloc,
              memref::ViewOp::create(b, alloc.getType(), scratch,
                                     b.value(offset), alloc.getDynamicSizes()));
    }
  }
}

LogicalResult MemoryPlanner::run() {
  WalkResult layouts = function.walk([](memref::AllocOp alloc) -> WalkResult {
    if (alloc.getType().getLayout().isIdentity() &&
        !alloc.getType().getMemorySpace())
      return WalkResult::advance();
    return alloc.emitError("only dense buffers in the default memory space can "
                           "be allocated");
  });
  if (layouts.wasInterrupted())
    return failure();
  function.walk([](memref::DeallocOp dealloc) { dealloc.erase(); });
  findResultBuffers();
  assignSlots();
  if (failed(buildQuery()))
    return failure();

  placeScratch();
  placeResults();

  Builder b(function);
  function->setAttr(kResultCountAttr,
                    b.getI64IntegerAttr(resultBuffers.size()));
  terminator->setOperands({});
  function.setType(b.getFunctionType(body.getArgumentTypes(), {}));
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  return success();
}

namespace {
struct PlanMemoryPass final : glu::impl::GluPlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function.isPublic())
        continue;
      if (!function.getBody().hasOneBlock()) {
        function.emitError("has branches, so its memory cannot be planned");
        return signalPassFailure();
      }
      if (failed(MemoryPlanner(function, symbols).run()))
        return signalPassFailure();
    }
  }
};
} // namespace
