//===- Loops.cpp - The dimensions along which a block splits --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Loops.h"

using namespace mlir;
using namespace mlir::glu;

BlockLoops::BlockLoops(BlockOpInterface op)
    : op(op), projections(op.getProjections()),
      tokens(op.getInputType().getRank() - 1) {}

StringRef BlockLoops::getName(unsigned loop) const {
  if (loop < tokens)
    return "tokens";
  if (loop == features(0))
    return "input features";
  if (loop >= choices())
    return loop == choices() ? "choices" : "experts";
  return loop == units(0) ? "hidden units" : "output units";
}

SmallVector<utils::IteratorType> BlockLoops::getIteratorTypes() const {
  SmallVector<utils::IteratorType> types(size(),
                                         utils::IteratorType::reduction);
  std::fill_n(types.begin(), tokens, utils::IteratorType::parallel);
  types[units(projections.size() - 1)] = utils::IteratorType::parallel;
  return types;
}

/// How the loops run over the operand of `weight`.
static SmallVector<AffineExpr> getMatrixDims(const Weight &weight,
                                             AffineExpr experts,
                                             AffineExpr features,
                                             AffineExpr units) {
  SmallVector<AffineExpr> dims;
  if (weight.isStacked())
    dims.push_back(experts);
  if (weight.layout.getOrder() == Order::InOut)
    dims.append({features, units});
  else
    dims.append({units, features});
  dims.resize(weight.getType().getRank(),
              getAffineConstantExpr(0, units.getContext()));
  return dims;
}

SmallVector<AffineMap> BlockLoops::getIndexingMaps() const {
  Builder b(op.getContext());
  SmallVector<AffineMap> maps(op->getNumOperands());
  auto assign = [&](OpOperand &operand, ArrayRef<AffineExpr> dims) {
    maps[operand.getOperandNumber()] =
        AffineMap::get(size(), /*symbolCount=*/0, dims, b.getContext());
  };
  auto tokensAnd = [&](unsigned last) {
    SmallVector<AffineExpr> dims;
    for (unsigned loop : llvm::seq(tokens))
      dims.push_back(b.getAffineDimExpr(loop));
    dims.push_back(b.getAffineDimExpr(last));
    return dims;
  };
  AffineExpr expert = b.getAffineDimExpr(experts());

  assign(op.getInputMutable(), tokensAnd(features(0)));
  assign(op.getInitMutable(), tokensAnd(units(projections.size() - 1)));
  if (std::optional<Routing> routing = op.getRouting())
    for (const Extra &chosen : {routing->experts, routing->weights})
      assign(*chosen.operand, tokensAnd(choices()));

  for (auto [index, projection] : llvm::enumerate(projections)) {
    AffineExpr feature = b.getAffineDimExpr(features(index));
    AffineExpr unit = b.getAffineDimExpr(units(index));
    for (const Weight &weight : projection.weights) {
      assign(*weight.operand, getMatrixDims(weight, expert, feature, unit));
      for (size_t position : llvm::seq(weight.factors.size())) {
        // A unit's only value serves every share of its features.
        Weight factor = weight.getFactor(position);
        AffineExpr group = factor.getStaticFeatures() == 1
                               ? b.getAffineConstantExpr(0)
                               : feature;
        assign(weight.factorOperands[position],
               getMatrixDims(factor, expert, group, unit));
      }
    }
    for (const Extra &extra : projection.extras)
      assign(*extra.operand, extra.selectDims<AffineExpr>(
                                 tokensAnd(units(index)),
                                 b.getAffineDimExpr(choices()), expert));
  }
  maps.append(op->getNumResults(),
              maps[op.getInitMutable().getOperandNumber()]);
  return maps;
}
