//===- TargetOption.td - The options that name a processor ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_TARGETOPTION_TD
#define GLU_SCHEDULE_TARGETOPTION_TD

include "mlir/Pass/PassBase.td"

def Glu_TargetOption : Option<"target", "target", "std::string", [{"native"}],
  "'native', or an LLVM CPU name such as x86-64-v3 or neoverse-v1">;

def Glu_GpuTargetOption : Option<"target", "target", "std::string", [{"sm_80"}],
  "sm_90a for Hopper, or sm_80 for Ampere and every later GPU">;

#endif // GLU_SCHEDULE_TARGETOPTION_TD
