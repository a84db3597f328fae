//===- Geometry.cpp - The sizes that follow from a tiling -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Geometry.h"

#include "glu/Schedule/Blocks.h"

using namespace mlir;
using namespace mlir::glu;

/// A task keeps its sums and staged weights on its thread's stack.
constexpr int64_t kMaxStackBytes = 512 << 10;

SmallVector<DotStep, 2> glu::selectDotSteps(BlockOpInterface op,
                                            const CpuTarget &target) {
  SmallVector<DotStep, 2> steps;
  for (auto [projection, inputType] :
       llvm::zip_equal(op.getProjections(), getInputTypes(op))) {
    bool isBf16 = inputType.isBF16() &&
                  llvm::all_of(projection.weights, [](const Weight &weight) {
                    return weight.getElementType().isBF16();
                  });
    if (isBf16 && target.hasBf16Dot)
      steps.push_back({inputType, target.lanes, /*depth=*/2});
    else
      steps.push_back(
          {Float32Type::get(op.getContext()), target.lanes, /*depth=*/1});
  }
  return steps;
}

static LogicalResult verifyTiling(Operation *op, const Projection &projection,
                                  const Geometry &geometry, int64_t block,
                                  const CpuTarget &target) {
  const auto &[tiling, dot] = geometry;
  auto refuse = [&, tiling = tiling] {
    return op->emitOpError()
           << "cannot follow " << tiling << " on " << target.cpu << ": ";
  };

  for (const Weight &weight : projection.weights) {
    Order order = weight.layout.getOrder();
    if (tiling.getForm() != Form::Staged &&
        geometry.isInner() != (order == Order::OutIn))
      return refuse() << "this form does not read " << weight.name
                      << ", which is " << stringifyOrder(order);
    ArrayRef<int64_t> panel = weight.getType().getShape().take_back(2);
    if (order == Order::Panels &&
        (panel[0] % dot.lanes != 0 || panel[1] != dot.depth))
      return refuse() << "the panels of " << weight.name
                      << " must hold a multiple of " << dot.lanes
                      << " units in steps of " << dot.depth << " features";
  }

  int64_t accumulators = tiling.getTokens() * tiling.getVectors();
  if (accumulators >= target.registers)
    return refuse() << accumulators << " accumulators leave none of the "
                    << target.registers << " registers free";
  if (geometry.isInner() && dot.lanes % tiling.getVectors() != 0)
    return refuse() << "'vectors' must divide " << dot.lanes;
  int64_t granule =
      tiling.getForm() == Form::Outer ? dot.lanes : dot.getOperandLength();
  if (tiling.getDepth() % granule != 0)
    return refuse() << "'depth' must be a multiple of " << granule;
  if (tiling.getWidth() % geometry.getUnitQuantum() != 0)
    return refuse() << "'width' must be a multiple of "
                    << geometry.getUnitQuantum();

  // An edge tile may be twice as wide as its units, and a staged one is a copy.
  int64_t sums = block * tiling.getWidth() * projection.weights.size();
  int64_t weights = 3 * tiling.getDepth() * geometry.getTileUnits();
  if (int64_t bytes = 4 * (sums + weights); bytes > kMaxStackBytes)
    return refuse() << "with a block of " << block << " tokens it needs "
                    << bytes << " bytes of stack; the limit is "
                    << kMaxStackBytes;
  return success();
}

LogicalResult glu::verifySchedules(BlockOpInterface op,
                                   const CpuTarget &target) {
  SmallVector<ScheduleAttr> schedules = op.getSchedules<ScheduleAttr>();
  if (schedules.empty())
    return op.emitOpError("has no schedules; run --glu-plan first");
  for (ScheduleAttr schedule : schedules)
    for (auto [projection, tiling, dot] :
         llvm::zip_equal(op.getProjections(), schedule.getTilings(),
                         selectDotSteps(op, target)))
      if (failed(verifyTiling(op, projection, {tiling, dot},
                              schedule.getBlock(), target)))
        return failure();
  return success();
}
