//===- Dataflow.cpp - The ops that fusion sees through --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dataflow.h"

#include "Sizes.h"
#include "Slice.h"
#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

#include <map>

using namespace mlir;
using namespace mlir::glu;

/// How far the search for a constant or for a repeated value goes back.
constexpr unsigned kMaxDepth = 6;

bool glu::isArithmetic(Operation *op) {
  auto isNumeric = [](Type type) {
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      type = tensor.getElementType();
    return type.isIntOrFloat();
  };
  return isa_and_present<arith::ArithDialect, math::MathDialect, GluDialect>(
             op->getDialect()) &&
         op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
         isPure(op) && isNumeric(op->getResult(0).getType()) &&
         llvm::all_of(op->getOperandTypes(), isNumeric);
}

bool glu::readsElements(OpOperand &use) {
  auto dim = dyn_cast<tensor::DimOp>(use.getOwner());
  if (!dim)
    return true;
  auto type = dyn_cast<RankedTensorType>(use.get().getType());
  std::optional<int64_t> index = dim.getConstantIndex();
  return !type || !index || *index < 0 || *index >= type.getRank();
}

OpOperand *glu::findOnlyRead(Value value) {
  auto reads = llvm::make_filter_range(value.getUses(), readsElements);
  return llvm::hasSingleElement(reads) ? &*reads.begin() : nullptr;
}

bool glu::isSameValue(Value lhs, Value rhs, unsigned depth) {
  if (lhs == rhs)
    return true;
  auto left = dyn_cast<OpResult>(lhs), right = dyn_cast<OpResult>(rhs);
  if (!left || !right || left.getResultNumber() != right.getResultNumber() ||
      depth == kMaxDepth || !isMemoryEffectFree(left.getOwner()))
    return false;
  DenseMap<Value, Value> twins;
  return OperationEquivalence::isEquivalentTo(
      left.getOwner(), right.getOwner(),
      [&](Value a, Value b) {
        return success(twins.lookup(a) == b || isSameValue(a, b, depth + 1));
      },
      [&](Value a, Value b) { twins[a] = b; },
      OperationEquivalence::IgnoreLocations);
}

Dataflow::Dataflow(Operation *module, RewriterBase &rewriter)
    : module(module), rewriter(rewriter) {
  module->walk(
      [&](Operation *op) { positions.insert({op, positions.size()}); });
}

Block *Dataflow::getCalleeBody(Operation *op) {
  auto call = dyn_cast_if_present<func::CallOp>(op);
  if (!call)
    return nullptr;
  auto callee =
      symbols.lookupNearestSymbolFrom<func::FuncOp>(op, call.getCalleeAttr());
  return callee && callee.getBody().hasOneBlock() ? &callee.front() : nullptr;
}

static bool isElementwise(linalg::LinalgOp op) {
  return op.hasPureTensorSemantics() && op.getNumReductionLoops() == 0 &&
         op.getMatchingIndexingMap(op.getDpsInitOperand(0)).isPermutation() &&
         llvm::all_of(op.getBlock()->without_terminator(), [](Operation &body) {
           return isArithmetic(&body) || isa<arith::ConstantOp>(body);
         });
}

bool Dataflow::isTransparentCall(Operation *call, Block *body) {
  // A function that calls itself finds the `false` and is opaque.
  if (transparentBodies.try_emplace(body, false).second) {
    bool isTransparentBody =
        llvm::all_of(body->without_terminator(), [&](Operation &op) {
          return isTransparent(&op) || (isPure(&op) && !op.getNumRegions());
        });
    transparentBodies[body] = isTransparentBody;
  }
  return transparentBodies[body] && hasKnownSizes(*this, call->getResult(0));
}

bool Dataflow::isPureCall(Operation *op) {
  Block *body = getCalleeBody(op);
  if (body && pureBodies.try_emplace(body, false).second) {
    bool isPureBody = llvm::all_of(*body, [&](Operation &nested) {
      return isMemoryEffectFree(&nested) || isPureCall(&nested);
    });
    pureBodies[body] = isPureBody;
  }
  return pureBodies.lookup(body);
}

bool Dataflow::isTransparent(Operation *op) {
  auto isPlain = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor ? !tensor.getEncoding() : type.isIntOrIndexOrFloat();
  };
  if (op->getNumResults() != 1 || !isPlain(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isPlain))
    return false;
  if (matchSlice(*this, op))
    return true;
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return isElementwise(structured);
  if (Block *body = getCalleeBody(op))
    return isTransparentCall(op, body);
  return isArithmetic(op) || isa<tensor::CastOp, tensor::CollapseShapeOp,
                                 tensor::ExpandShapeOp, tensor::ReshapeOp>(op);
}

bool Dataflow::isConstant(Value value, unsigned depth) {
  if (Attribute attr; matchPattern(value, m_Constant(&attr)))
    return isa<FloatAttr, IntegerAttr, SplatElementsAttr>(attr);
  Operation *op = value.getDefiningOp();
  if (!op || depth == kMaxDepth || !isTransparent(op))
    return false;
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    return (structured && structured.isDpsInit(&operand) &&
            !structured.payloadUsesValueFromOperand(&operand)) ||
           isConstant(operand.get(), depth + 1);
  });
}

Cone Dataflow::growCone(ArrayRef<Operation *> seeds) {
  std::map<size_t, Operation *> pending;
  for (Operation *seed : seeds)
    pending[positions.at(seed)] = seed;

  Cone cone;
  while (!pending.empty() && cone.ops.size() < kMaxConeSize) {
    Operation *op = pending.extract(pending.begin()).mapped();
    cone.ops.insert(op);
    if (pending.empty())
      cone.exits.push_back(op->getResult(0));
    for (OpOperand &use : op->getUses()) {
      if (!readsElements(use))
        continue;
      // A gather reads its source from inside its body.
      Operation *user = op->getBlock()->findAncestorOpInBlock(*use.getOwner());
      if (!user || !isOriginal(user) || !isBefore(op, user) ||
          !isTransparent(user)) {
        cone.obstacle = use.getOwner();
        return cone;
      }
      pending[positions.at(user)] = user;
    }
  }
  return cone;
}

void Dataflow::eraseUnread(ArrayRef<Operation *> ops) {
  llvm::SetVector<Operation *> worklist(ops.begin(), ops.end());
  while (!worklist.empty()) {
    Operation *op = worklist.pop_back_val();
    if (llvm::any_of(op->getUses(), readsElements) ||
        !(isPureCall(op) || waived.contains(op) || wouldOpBeTriviallyDead(op)))
      continue;

    if (!op->use_empty()) {
      if (op->getNumResults() != 1 || isa<tensor::EmptyOp>(op) ||
          !hasKnownSizes(*this, op->getResult(0)))
        continue;
      // Erasing these brings `op` back to the worklist.
      for (Operation *user : op->getUsers()) {
        auto dim = cast<tensor::DimOp>(user);
        ImplicitLocOpBuilder b(dim.getLoc(), dim);
        dim.replaceAllUsesWith(
            buildSize(b, *this, dim.getSource(), *dim.getConstantIndex()));
        worklist.insert(dim);
      }
      continue;
    }

    if (Block *body = getCalleeBody(op))
      formerCallees.insert(body->getParentOp());
    op->walk([&](Operation *nested) {
      positions.erase(nested);
      waived.erase(nested);
      for (Value operand : nested->getOperands())
        if (Operation *source = operand.getDefiningOp();
            source && !op->isAncestor(source))
          worklist.insert(source);
    });
    rewriter.eraseOp(op);
  }
}

void Dataflow::eraseUncalled() {
  if (formerCallees.empty())
    return;
  // SymbolUserMap gives up on a module that holds an unregistered op.
  DenseMap<StringAttr, SmallVector<Operation *>> users;
  module->walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](SymbolRefAttr symbol) {
      users[symbol.getLeafReference()].push_back(op);
    });
  });
  llvm::SetVector<Operation *> uncalled;
  auto isErased = [&](Operation *user) {
    return uncalled.contains(user->getParentOp());
  };
  while (!formerCallees.empty()) {
    auto callee = cast<func::FuncOp>(formerCallees.pop_back_val());
    if (!callee.isPrivate() ||
        !llvm::all_of(users[callee.getSymNameAttr()], isErased))
      continue;
    uncalled.insert(callee);
    for (Operation &op : callee.front())
      if (Block *body = getCalleeBody(&op))
        formerCallees.insert(body->getParentOp());
  }
  for (Operation *callee : uncalled)
    rewriter.eraseOp(callee);
}
