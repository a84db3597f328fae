//===- GpuGeometry.cpp - The sizes that follow from a GPU tiling ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/GpuGeometry.h"

#include "glu/Schedule/Blocks.h"

using namespace mlir;
using namespace mlir::glu;

//===----------------------------------------------------------------------===//
// GpuOperands
//===----------------------------------------------------------------------===//

SmallVector<GpuOperands, 2> GpuOperands::get(BlockOpInterface op) {
  SmallVector<GpuOperands, 2> all;
  for (auto [projection, type] :
       llvm::zip_equal(op.getProjections(), getInputTypes(op)))
    all.push_back({projection, type, /*followsKernel=*/!all.empty()});
  return all;
}

bool GpuOperands::areQuantized() const {
  return llvm::any_of(projection.weights, [](const Weight &weight) {
    return bool(weight.getQuantization());
  });
}

bool GpuOperands::fitTensorCores() const {
  return !inputType.isF32() &&
         llvm::all_of(projection.weights, [&](const Weight &weight) {
           return weight.getElementType() == inputType;
         });
}

bool GpuOperands::fitWgmma() const {
  Order order = projection.weights.front().layout.getOrder();
  return fitTensorCores() && !areQuantized() && order != Order::Panels &&
         llvm::all_of(projection.weights, [&](const Weight &weight) {
           return weight.layout.getOrder() == order &&
                  (order == Order::OutIn || !weight.layout.isInterleaved() ||
                   arePaired());
         });
}

bool GpuOperands::arePaired() const {
  auto alternates = [](const Weight &weight) {
    return weight.layout.getOrder() == Order::InOut &&
           weight.layout.isInterleaved();
  };
  const Weight &gate = projection.weights.front(),
               &value = projection.weights.back();
  return !areQuantized() && gate.value == value.value &&
         gate.layout != value.layout && alternates(gate) && alternates(value);
}

ArrayRef<Weight> GpuOperands::getMatrices() const {
  return ArrayRef(projection.weights).drop_back(arePaired());
}

//===----------------------------------------------------------------------===//
// GpuGeometry
//===----------------------------------------------------------------------===//

GpuGeometry::GpuGeometry(GpuTilingAttr tiling, const GpuOperands &operands)
    : tiling(tiling), operands(operands) {
  // An odd number of chunks in a row spreads eight rows over all banks. TMA's
  // swizzle does the same.
  int64_t padding = usesWgmma() ? 0 : kChunkBytes;
  input = {operands.inputType,     tiling.getTokens(), tiling.getDepth(),
           /*isTransposed=*/false, /*offset=*/0,       padding};
  int64_t lines = tiling.getUnits() * getColumnStep();
  for (const Weight &weight : operands.getMatrices()) {
    QuantizationAttr codes = weight.getQuantization();
    stored.push_back({weight.getType().getElementType(), lines,
                      tiling.getDepth() / (codes ? codes.getPerByte() : 1),
                      weight.layout.getOrder() == Order::InOut,
                      (stored.empty() ? input : stored.back()).getEnd(),
                      padding});
  }

  matrices = stored;
  for (auto [matrix, weight] :
       llvm::zip_equal(matrices, operands.getMatrices())) {
    QuantizationAttr codes = weight.getQuantization();
    if (!codes)
      continue;
    matrix = {weight.getElementType(),
              lines,
              tiling.getDepth(),
              /*isTransposed=*/false,
              getRingBytes() + decodedBytes,
              padding,
              /*isDecoded=*/true};
    decodedBytes = matrix.getEnd() - getRingBytes() +
                   (codes.getTable() ? sizeof(float) << codes.getBits() : 0);
  }
}

int64_t GpuGeometry::getFirstColumn(size_t weight) const {
  if (operands.arePaired())
    return operands.projection.weights[weight].layout.getPart() == Part::Odd;
  return weight * tiling.getUnits();
}

int64_t GpuGeometry::getThreads() const {
  return usesWgmma() ? 3 * kWarpgroupThreads
                     : kWarpThreads * llvm::product_of(tiling.getWarps());
}

int64_t GpuGeometry::getAccumulators() const {
  if (usesWgmma())
    return getWarpgroupTokens() * getColumns() / kWarpgroupThreads;
  return tiling.getTokens() * getColumns() * getFeatureWarps() / getThreads();
}

int64_t GpuGeometry::getSharedBytes() const {
  if (usesWgmma())
    return getBarrierOffset() + 2 * tiling.getStages() * kBarrierBytes;
  return std::max<int64_t>(getRingBytes() + decodedBytes,
                           getFeatureWarps() * tiling.getTokens() *
                               getSumPitch() * sizeof(float));
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

using Refusal = function_ref<InFlightDiagnostic()>;

static LogicalResult verifyWarps(const GpuGeometry &geometry, Refusal refuse) {
  GpuTilingAttr tiling = geometry.tiling;
  for (auto [name, size, granule, warps] : llvm::zip_equal(
           std::array{"tokens", "units", "depth"},
           std::array{tiling.getTokens(), tiling.getUnits(), tiling.getDepth()},
           std::array{kMmaTokens, kMmaColumns, kMmaDepth}, tiling.getWarps()))
    if (!llvm::isPowerOf2_64(size) || size % (granule * warps) != 0)
      return refuse() << "'" << name << "' must be a power of two and a "
                      << "multiple of " << granule * warps;
  for (const Weight &weight : geometry.operands.projection.weights)
    if (weight.getQuantization() && weight.layout.isPanels())
      return refuse() << "quantized panels are for CPUs";
  if (geometry.operands.areQuantized() &&
      tiling.getDepth() < kMinQuantizedDepth)
    return refuse() << "quantized weights need a 'depth' of at least "
                    << kMinQuantizedDepth;
  if (geometry.getThreads() > 512)
    return refuse() << "a block has at most 16 warps";
  // Only an earlier kernel can reset the counters through which parts meet.
  if (tiling.getSplit() > 1 && !geometry.operands.followsKernel)
    return refuse() << "only a down projection can be split";
  return success();
}

static LogicalResult verifyWgmma(const GpuGeometry &geometry,
                                 const GpuTarget &target, Refusal refuse) {
  constexpr int64_t kMaxSide = 256;
  GpuTilingAttr tiling = geometry.tiling;
  if (!target.isHopper)
    return refuse() << "this form needs sm_90a";
  if (!geometry.operands.fitWgmma())
    return refuse() << "this form needs operands of one 16-bit type, and "
                       "weights in one order with dense rows";
  if (tiling.getDepth() != kSwizzleElements)
    return refuse() << "'depth' must be " << kSwizzleElements;
  if (tiling.getTokens() % 2 != 0 ||
      geometry.getWarpgroupTokens() % kWgmmaTokens != 0 ||
      tiling.getUnits() % kSwizzleElements != 0)
    return refuse() << "a warpgroup takes tokens and units in multiples of 64";
  if (std::max(tiling.getTokens(), geometry.getColumns()) > kMaxSide)
    return refuse() << "a tile has at most " << kMaxSide
                    << " tokens, and as many units in all matrices together";
  return success();
}

static LogicalResult verifyTiling(Operation *op, const GpuGeometry &geometry,
                                  const GpuTarget &target) {
  constexpr int64_t kMaxAccumulators = 192;
  GpuTilingAttr tiling = geometry.tiling;
  auto refuse = [&] {
    return op->emitOpError()
           << "cannot follow " << tiling << " on " << target.chip << ": ";
  };
  if (failed(geometry.usesWgmma() ? verifyWgmma(geometry, target, refuse)
                                  : verifyWarps(geometry, refuse)))
    return failure();
  if (tiling.getStages() < 2)
    return refuse() << "it needs at least two stages";
  if (geometry.getAccumulators() > kMaxAccumulators)
    return refuse() << "a thread would hold " << geometry.getAccumulators()
                    << " sums; the limit is " << kMaxAccumulators;
  if (geometry.getSharedBytes() > target.sharedBytes)
    return refuse() << "it needs " << geometry.getSharedBytes()
                    << " bytes of shared memory; the limit is "
                    << target.sharedBytes;
  if (GpuTilingAttr fallback = tiling.getFallback())
    return verifyTiling(op, {fallback, geometry.operands}, target);
  return success();
}

LogicalResult glu::verifySchedules(BlockOpInterface op,
                                   const GpuTarget &target) {
  SmallVector<GpuScheduleAttr> schedules = op.getSchedules<GpuScheduleAttr>();
  if (schedules.empty())
    return op.emitOpError("has no GPU schedules; run --glu-plan-gpu first");
  for (const Projection &projection : op.getProjections())
    for (const Weight &weight : projection.weights)
      if (weight.layout.isCompact())
        return op.emitOpError() << weight.name << " is compact, which is a "
                                << "layout for CPUs";
  for (GpuScheduleAttr schedule : schedules)
    for (auto [tiling, operands] :
         llvm::zip_equal(schedule.getTilings(), GpuOperands::get(op)))
      if (failed(verifyTiling(op, {tiling, operands}, target)))
        return failure();
  return success();
}
