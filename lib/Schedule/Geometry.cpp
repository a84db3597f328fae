//===- Geometry.cpp - The sizes that follow from a tiling -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Geometry.h"

#include "glu/Dialect/Glu/IR/Quantization.h"
#include "glu/Schedule/Blocks.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;

/// A task keeps its sums and staged weights on its thread's stack.
constexpr int64_t kMaxStackBytes = 512 << 10;

std::optional<IntegerCodes> IntegerCodes::get(QuantizationAttr quantization) {
  IntegerCodes codes{
      {}, quantization.getBiasedZero(), (1 << quantization.getBits()) - 1};
  if (!quantization.getTable())
    return codes;

  ArrayRef<float> entries = quantization.getTable();
  auto isSmallInteger = [](float entry) {
    return entry == std::trunc(entry) && entry >= -128 && entry <= 127;
  };
  if (entries.size() > 16 || !llvm::all_of(entries, isSmallInteger))
    return std::nullopt;
  int64_t lowest = *llvm::min_element(entries);
  for (float entry : entries)
    codes.table.push_back(entry - lowest);
  codes.zero -= lowest;
  codes.largest = *llvm::max_element(codes.table);
  return codes;
}

static DotStep selectDotStep(const Projection &projection, Type inputType,
                             bool mayRound, const CpuTarget &target) {
  Builder b(inputType.getContext());
  bool isBf16 = target.hasBf16Dot && inputType.isBF16();
  bool isInteger = mayRound && target.integerDot != IntegerDot::None;
  int64_t block = 0;
  for (const Weight &weight : projection.weights) {
    QuantizationAttr quantization = weight.getQuantization();
    isBf16 &= !quantization && weight.getElementType().isBF16();
    isInteger &= quantization && IntegerCodes::get(quantization);
    if (!quantization)
      continue;
    block = std::gcd(block, kPacketFeatures);
    for (FactorAttr factor : quantization.getFactors())
      block = std::gcd(block, factor.getGroup());
  }
  if (isInteger)
    return {b.getI8Type(), target.lanes, kQuadFeatures, block,
            target.integerDot};
  if (isBf16)
    return {inputType, target.lanes, /*depth=*/2};
  return {b.getF32Type(), target.lanes, /*depth=*/1, block};
}

SmallVector<DotStep, 2> glu::selectDotSteps(BlockOpInterface op,
                                            const CpuTarget &target) {
  bool mayRound = op->hasAttr(BlockOpInterface::kInt8ActivationsAttr);
  SmallVector<DotStep, 2> steps;
  for (auto [projection, inputType] :
       llvm::zip_equal(op.getProjections(), getInputTypes(op)))
    steps.push_back(selectDotStep(projection, inputType, mayRound, target));
  return steps;
}

/// Whether each panel of `matrix` is whole vectors of `depth` features.
static bool hasPanelsFor(const Weight &matrix, int64_t lanes, int64_t depth) {
  ArrayRef<int64_t> panel = matrix.getType().getShape().take_back(2);
  return panel[0] % lanes == 0 && panel[1] == depth;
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
    if (!weight.layout.isPanels()) {
      if (weight.getQuantization() && tiling.getForm() != Form::Staged)
        return refuse()
               << weight.name
               << " is quantized and not in panels, so it must be staged";
      continue;
    }
    int64_t depth = weight.getQuantization() ? kQuadFeatures : dot.depth;
    if (!hasPanelsFor(weight, dot.lanes, depth))
      return refuse() << "the panels of " << weight.name
                      << " must hold a multiple of " << dot.lanes
                      << " units in steps of " << depth << " features";
    if (weight.layout.isCompact() && tiling.getDepth() % kCompactFeatures != 0)
      return refuse() << "'depth' must be a multiple of " << kCompactFeatures;
    for (size_t factor : llvm::seq(weight.factors.size()))
      if (!hasPanelsFor(weight.getFactor(factor), dot.lanes, 1))
        return refuse() << "the panels of the factors of " << weight.name
                        << " must hold a multiple of " << dot.lanes
                        << " units in steps of one group";
  }

  int64_t accumulators = tiling.getTokens() * tiling.getVectors();
  if (accumulators >= target.registers)
    return refuse() << accumulators << " accumulators leave none of the "
                    << target.registers << " registers free";
  if (geometry.isInner() && dot.lanes % tiling.getVectors() != 0)
    return refuse() << "'vectors' must divide " << dot.lanes;
  int64_t granule =
      tiling.getForm() == Form::Outer ? dot.lanes : dot.getOperandLength();
  if (dot.block != 0)
    granule = kQuantizedDepth;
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
