//===- GpuTarget.cpp - What the compiler knows of a GPU -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/GpuTarget.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::glu;

/// Modelled on the A100 and the H100. Consumer chips since Ampere give a block
/// only 99 KiB.
static constexpr GpuTarget kTargets[] = {
    {"sm_80", 80, /*isHopper=*/false, 99 << 10, 108, 164 << 10, 1024, 64},
    {"sm_90a", 90, /*isHopper=*/true, 227 << 10, 132, 228 << 10, 2048, 128}};

FailureOr<GpuTarget> GpuTarget::lookup(StringRef name, Location loc) {
  for (const GpuTarget &target : kTargets)
    if (target.chip == name)
      return target;
  return emitError(loc) << "unknown GPU target '" << name
                        << "'; use sm_90a for Hopper, or sm_80 for Ampere and "
                           "every later chip";
}
