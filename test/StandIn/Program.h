//===- Program.h - Decoded PTX --------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_PROGRAM_H
#define GLU_TEST_STANDIN_PROGRAM_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace mlir::glu::standin {

class DeviceMemory;
struct Warp;

/// One bit for each lane of a warp.
using Mask = uint32_t;
/// A row of a warp's register file. Constants, special registers and the
/// addresses of variables have rows too, so every operand is read alike.
using Row = uint32_t;
using Dim3 = std::array<uint32_t, 3>;
using Action = std::function<void(Warp &, Mask)>;
using SpecialRegister = uint64_t (*)(const Warp &, unsigned lane);

constexpr unsigned warpSize = 32;
constexpr Mask allLanes = ~Mask(0);

/// Rows that every kernel has.
enum FixedRow : Row { zeroRow, onesRow, sinkRow, carryRow, fixedRowCount };

inline uint64_t volume(Dim3 size) {
  return uint64_t(size[0]) * size[1] * size[2];
}

struct Instruction {
  enum Flow { Next, Branch, Exit };

  unsigned line = 0;
  Row guard = onesRow;
  bool guardIsNegated = false;
  Flow flow = Next;
  unsigned label = 0;
  /// Holds the mask of the lanes that must execute this together.
  Row members = zeroRow;
  Action action;
  bool isMove = false;
  bool isWgmma = false;
  /// The operands that are an accumulator of some wgmma in the kernel.
  std::vector<Row> accumulators;
};

/// A row that starts as `offset`, plus a special register if there is one.
struct Preset {
  Row row;
  SpecialRegister special;
  uint64_t offset;
};

struct Parameter {
  unsigned offset, size;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> instructions;
  /// The instruction at each label.
  std::vector<unsigned> labels;
  std::vector<Preset> presets;
  unsigned rowCount = fixedRowCount;
  std::vector<Parameter> parameters;
  unsigned parameterBytes = 0, localBytes = 0, staticSharedBytes = 0;
  std::optional<Dim3> requiredThreads, maxThreads, clusterSize;
  unsigned minBlocksPerSm = 1, maxRegisters = 0;
  std::optional<unsigned> maxDynamicSharedBytes;
};

struct Global {
  uint64_t address, size;
};

struct Module {
  llvm::StringMap<Kernel> kernels;
  llvm::StringMap<Global> globals;
};

/// Decodes `ptx` for a chip such as 90, and allocates its global variables.
Module parseModule(llvm::StringRef ptx, unsigned chip, DeviceMemory &memory);

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_PROGRAM_H
