//===- Passes.td - Passes that decide how blocks run ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_PASSES_TD
#define GLU_SCHEDULE_PASSES_TD

include "glu/Schedule/TargetOption.td"

def GluPlanPass : Pass<"glu-plan"> {
  let summary = "Give each block its schedules for a CPU";
  let description = [{
    Chooses from the target's registers and caches, the op's sizes and its
    weights' layouts. An op with a dynamic token count gets a schedule for each
    range of counts. Schedules that are already there are checked and kept.
  }];
  let options = [
    Glu_TargetOption,
    Option<"activations", "activations", "::mlir::glu::Activations",
           "::mlir::glu::Activations::Float",
           "What the inputs of quantized weights may be rounded to",
           "::mlir::glu::getActivationsValues()">
  ];
}

def GluPlanGpuPass : Pass<"glu-plan-gpu"> {
  let summary = "Give each block its schedules for a GPU";
  let description = [{
    Up to 32 tokens, chooses narrow tiles that spread the weights over all
    multiprocessors. Beyond, chooses the tile that a model of waves, arithmetic
    and L2 traffic rates fastest. GPU schedules that are already there are
    checked and kept.
  }];
  let options = [Glu_GpuTargetOption];
}

def GluPackPass : Pass<"glu-pack", "::mlir::ModuleOp"> {
  let summary = "Move the packing of weights into a prepare function";
  let description = [{
    Beside each public function `@f`, adds `@f_prepare`. It takes the same
    arguments, reads only the weights among them, and returns those as panels.
    `@f` takes the panels as further arguments.

    A weight is packed if it has a static shape and is an argument, a constant
    or a view of one. Codes and factors may also be computed from those, element
    by element. Panels belong to one target and one version of the compiler;
    they are not a storage format.

    Large matrices of bf16 or f32 get the `compact` layout, unless the token count
    is known to be above 8.
  }];
  let options = [
    Glu_TargetOption,
    Option<"compact", "compact", "bool", "true",
           "Store floats in fewer bytes where that loses nothing">
  ];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

#endif // GLU_SCHEDULE_PASSES_TD
