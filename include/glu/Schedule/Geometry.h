//===- Geometry.h - The sizes that follow from a tiling -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_GEOMETRY_H
#define GLU_SCHEDULE_GEOMETRY_H

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Schedule/CpuTarget.h"

namespace mlir::glu {

/// The multiply-add instruction of one projection. Each of `lanes` f32
/// accumulators gains `depth` products of `operandType` elements.
struct DotStep {
  Type operandType;
  int64_t lanes;
  int64_t depth;
  /// If a weight is quantized: the features that have the same factors in every
  /// weight, and the same scale in rounded tokens. It is 16 or 32.
  int64_t block = 0;
  /// Set if the tokens are rounded to int8.
  IntegerDot integerDot = IntegerDot::None;

  bool isInteger() const { return integerDot != IntegerDot::None; }

  /// The elements in one operand register.
  int64_t getOperandLength() const { return lanes * depth; }
  int64_t getOperandBytes() const {
    return operandType.getIntOrFloatBitWidth() / 8;
  }
};

/// Codes that stand for integers, as the unsigned bytes that dot products take.
struct IntegerCodes {
  /// Nothing if the table is long, or its entries are not such integers.
  static std::optional<IntegerCodes> get(QuantizationAttr quantization);

  /// Empty if a code is its own byte.
  SmallVector<uint8_t, 16> table;
  /// The byte that stands for zero, and the largest that there is.
  int64_t zero, largest;
};

/// One dot step for each projection of `op`.
SmallVector<DotStep, 2> selectDotSteps(BlockOpInterface op,
                                       const CpuTarget &target);

/// A chunk of quantized weights is a multiple of this: a vector of bytes that
/// hold two codes each.
constexpr int64_t kQuantizedDepth = 128;

/// A tiling on a dot step.
struct Geometry {
  TilingAttr tiling;
  DotStep dot;

  bool isInner() const { return tiling.getForm() == Form::Inner; }

  /// The units that one accumulator, and one register tile, covers.
  int64_t getVectorUnits() const { return isInner() ? 1 : dot.lanes; }
  int64_t getTileUnits() const {
    return tiling.getVectors() * getVectorUnits();
  }

  /// The features that one step of a register tile consumes.
  int64_t getStepFeatures() const {
    return isInner() ? dot.getOperandLength() : dot.depth;
  }

  /// Threads divide the units in multiples of this.
  int64_t getUnitQuantum() const { return std::max(getTileUnits(), dot.lanes); }
};

/// On a block: its schedules were chosen for prepared weights. The planner
/// replaces them if the weights are read in place after all.
inline constexpr StringLiteral kTunedForPanelsAttr = "glu.tuned_for_panels";

/// The schedules that differ from `schedule` by one step in one choice. Not all
/// of them can be followed.
SmallVector<ScheduleAttr> getNeighbours(ScheduleAttr schedule,
                                        ArrayRef<DotStep> dots);

/// Checks that `op` has schedules and that `target` can follow them.
LogicalResult verifySchedules(BlockOpInterface op, const CpuTarget &target);

} // namespace mlir::glu

#endif // GLU_SCHEDULE_GEOMETRY_H
