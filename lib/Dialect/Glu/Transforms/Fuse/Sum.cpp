//===- Sum.cpp - Linalg ops that add up the choices of a token ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sum.h"

#include "Dataflow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

/// StableHLO's lowering passes the scalars of a reduction through tensors.
static Value unwrap(Value scalar) {
  while (auto extract = scalar.getDefiningOp<tensor::ExtractOp>()) {
    auto wrapped = extract.getTensor().getDefiningOp<tensor::FromElementsOp>();
    if (!wrapped || wrapped.getNumOperands() != 1)
      break;
    scalar = wrapped.getOperand(0);
  }
  return scalar;
}

/// The linalg op that `op` is, if it has no effects and one dense result.
static linalg::LinalgOp getPlainLinalg(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  auto isEncoded = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && tensor.getEncoding();
  };
  if (!structured || op->getNumResults() != 1 || !isMemoryEffectFree(op) ||
      llvm::any_of(op->getOperandTypes(), isEncoded) ||
      !isKernelType(getElementTypeOrSelf(op->getResult(0))))
    return nullptr;
  return structured;
}

std::optional<Sum> Sum::match(Operation *op) {
  linalg::LinalgOp structured = getPlainLinalg(op);
  if (!structured || structured.getNumReductionLoops() == 0)
    return std::nullopt;
  OpOperand *init = structured.getDpsInitOperand(0);
  AffineMap map = structured.getMatchingIndexingMap(init);
  Block *body = structured.getBlock();
  Value total = structured.getMatchingBlockArgument(init);
  auto add = unwrap(body->getTerminator()->getOperand(0))
                 .getDefiningOp<arith::AddFOp>();
  if (!add || !map.isProjectedPermutation())
    return std::nullopt;
  Value lhs = unwrap(add.getLhs()), rhs = unwrap(add.getRhs());
  if (lhs != total && rhs != total)
    return std::nullopt;

  Sum sum{op, lhs == total ? rhs : lhs, {}, 1};
  for (auto [loop, size] : llvm::enumerate(structured.getStaticLoopRanges()))
    if (!map.isFunctionOfDim(loop) &&
        (size < 1 || llvm::MulOverflow(sum.count, size, sum.count)))
      return std::nullopt;
  DenseSet<Value> needed{sum.term};
  for (Operation &step : llvm::reverse(*body)) {
    if (llvm::none_of(step.getResults(),
                      [&](Value x) { return needed.contains(x); }))
      continue;
    if (!isa<arith::ConstantOp>(step) &&
        !(step.hasTrait<OpTrait::Elementwise>() && isPure(&step) &&
          step.getNumResults() == 1 &&
          step.getResult(0).getType().isIntOrIndexOrFloat()))
      return std::nullopt;
    needed.insert_range(step.getOperands());
    sum.steps.push_back(&step);
  }
  std::reverse(sum.steps.begin(), sum.steps.end());
  if (needed.contains(total))
    return std::nullopt;
  return sum;
}

bool glu::startsFromZero(Dataflow &flow, const View &result) {
  auto op = cast<linalg::LinalgOp>(result.value.getDefiningOp());
  View start{op.getDpsInits()[0], result.axes};
  return matchPattern(getSources(flow, start).back().value, m_AnyZeroFloat());
}

Value glu::skipRounding(Value sums) {
  OpOperand *use = findOnlyRead(sums);
  linalg::LinalgOp op = use ? getPlainLinalg(use->getOwner()) : nullptr;
  if (!op || op->getBlock() != sums.getParentBlock() || !op.isDpsInput(use) ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    std::mem_fn(&AffineMap::isIdentity)))
    return sums;
  Value yielded = op.getBlock()->getTerminator()->getOperand(0);
  if (auto rounding = yielded.getDefiningOp<arith::TruncFOp>();
      rounding && !rounding.getRoundingmode())
    yielded = rounding.getIn();
  return yielded == op.getMatchingBlockArgument(use) ? op->getResult(0) : sums;
}
