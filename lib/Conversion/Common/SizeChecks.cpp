//===- SizeChecks.cpp - Run-time checks of dynamic sizes ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SizeChecks.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

std::string glu::describeFailure(Operation *op, const Twine &problem) {
  std::string message;
  llvm::raw_string_ostream stream(message);
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    stream << place.getFilename().getValue() << ":" << place.getLine() << ":"
           << place.getColumn() << ": ";
  stream << op->getName() << ": " << problem;
  return message;
}

void glu::emitCheck(KernelBuilder &b, Operation *op, Value condition,
                    const Twine &problem) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(b, condition, describeFailure(op, problem));
}

void glu::emitSizeChecks(KernelBuilder &b, BlockOpInterface op) {
  Location loc = op.getLoc();
  auto getSize = [&](Value shaped, int64_t dim) {
    return b.index(getDimSize(b, loc, shaped, dim));
  };
  auto checkShape = [&](Value shaped, ArrayRef<Index> shape,
                        const Twine &name) {
    for (auto [dim, size] : llvm::enumerate(shape))
      emitCheck(b, op, b.equal(getSize(shaped, dim), size),
                "dimension " + Twine(dim) + " of " + name +
                    " does not match the input and the weights");
  };

  SmallVector<Index> shape;
  for (int64_t dim : llvm::seq(op.getInputType().getRank()))
    shape.push_back(getSize(op.getInput(), dim));

  Index choices, experts;
  if (std::optional<Routing> routing = op.getRouting()) {
    choices = b.index(routing->getChoices(b, loc));
    experts = getSize(op.getProjections()[0].weights[0].value, 0);
    for (const Extra &chosen : {routing->experts, routing->weights})
      checkShape(chosen.value, chosen.selectDims<Index>(shape, choices),
                 "an operand of route");
  }

  for (const Projection &projection : op.getProjections()) {
    Index units = b.index(projection.weights.front().getUnits(b, loc));
    for (const Weight &weight : projection.weights) {
      emitCheck(
          b, op, b.equal(b.index(weight.getFeatures(b, loc)), shape.back()),
          weight.name + " and its input differ in their number of features");
      if (weight.isStacked())
        checkShape(weight.value, experts, weight.name);
      if (weight.layout.getPart() != Part::Whole)
        emitCheck(b, op,
                  b.equal(getSize(weight.value, weight.getUnitDim()) % 2, 0),
                  weight.name + " has an odd number of units to split");
      if (&weight != &projection.weights.front())
        emitCheck(b, op, b.equal(b.index(weight.getUnits(b, loc)), units),
                  "gate and value differ in their number of units");
    }
    shape.back() = units;
    for (const Extra &extra : projection.extras)
      checkShape(extra.value, extra.selectDims<Index>(shape, choices, experts),
                 "a " + stringifyExtent(extra.extent) + " extra");
  }
  checkShape(op.getInit(), shape, "outs");
}
