//===- AffineEpilogue.cpp - An epilogue on partial sums -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AffineEpilogue.h"

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::glu;

/// The sum, and what is computed from it.
static DenseSet<Value> findDependents(Block &body) {
  DenseSet<Value> dependents{body.getArgument(0)};
  for (Operation &op : body)
    if (llvm::any_of(op.getOperands(),
                     [&](Value value) { return dependents.contains(value); }))
      dependents.insert_range(op.getResults());
  return dependents;
}

static bool isCast(Operation &op) {
  return isa<arith::ExtFOp, arith::TruncFOp>(op);
}

static bool addsOperands(Operation &op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::NegFOp, YieldOp>(op);
}

Operation *glu::findNonAffineOp(Region &epilogue) {
  DenseSet<Value> dependents = findDependents(epilogue.front());
  for (Operation &op : epilogue.front()) {
    auto depends = llvm::map_to_vector(
        op.getOperands(), [&](Value v) { return dependents.contains(v); });
    bool isAffine =
        !llvm::is_contained(depends, true) || isCast(op) || addsOperands(op) ||
        (isa<arith::MulFOp, math::FmaOp>(op) && !(depends[0] && depends[1])) ||
        (isa<arith::DivFOp>(op) && !depends[1]);
    if (!isAffine)
      return &op;
  }
  return nullptr;
}

static void expandFmas(Block &body) {
  for (auto fma : llvm::make_early_inc_range(body.getOps<math::FmaOp>())) {
    ImplicitLocOpBuilder b(fma.getLoc(), fma);
    Value product = arith::MulFOp::create(b, fma.getA(), fma.getB());
    fma.replaceAllUsesWith(
        arith::AddFOp::create(b, product, fma.getC()).getResult());
    fma.erase();
  }
}

bool glu::applyToPartialSum(Region &epilogue) {
  Block &body = epilogue.front();
  expandFmas(body);
  DenseSet<Value> dependents = findDependents(body);
  Type f32 = Float32Type::get(epilogue.getContext());

  Value position;
  auto onFirstProcess = [&](ImplicitLocOpBuilder &b, Value term) -> Value {
    if (!position)
      position = body.addArgument(f32, epilogue.getLoc());
    Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
    Value isFirst =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, position, zero);
    return arith::SelectOp::create(b, isFirst, term, zero);
  };

  for (Operation &op : llvm::make_early_inc_range(body)) {
    if (!isa<YieldOp>(op) && llvm::none_of(op.getResults(), [&](Value value) {
          return dependents.contains(value);
        }))
      continue;
    if (isCast(op)) {
      dependents.erase(op.getResult(0));
      op.replaceAllUsesWith(op.getOperands());
      op.erase();
      continue;
    }
    ImplicitLocOpBuilder b(op.getLoc(), &op);
    for (OpOperand &operand : op.getOpOperands()) {
      if (dependents.contains(operand.get()))
        continue;
      Value wide = convertScalarToDtype(b, b.getLoc(), operand.get(), f32,
                                        /*isUnsignedCast=*/false);
      operand.set(addsOperands(op) ? onFirstProcess(b, wide) : wide);
    }
    for (Value result : op.getResults())
      result.setType(f32);
  }
  return position != nullptr;
}
