//===- TargetOption.td - The option that names a CPU ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_TARGETOPTION_TD
#define GLU_SCHEDULE_TARGETOPTION_TD

include "mlir/Pass/PassBase.td"

def Glu_TargetOption : Option<"target", "target", "std::string", [{"native"}],
  "'native', or an LLVM CPU name such as x86-64-v3 or neoverse-v1">;

#endif // GLU_SCHEDULE_TARGETOPTION_TD
