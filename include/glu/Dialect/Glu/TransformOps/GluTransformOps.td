//===- GluTransformOps.td - Ops for the transform dialect -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_TD
#define GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_TD

include "mlir/Dialect/Transform/IR/TransformDialect.td"
include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Glu_TransformOp<string mnemonic, list<Trait> traits = []>
    : Op<Transform_Dialect, "glu." # mnemonic, traits # [
        DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
        DeclareOpInterfaceMethods<TransformOpInterface>]> {
  let cppNamespace = "::mlir::glu";
}

def Glu_FuseOp : Glu_TransformOp<"fuse"> {
  let summary = "Raise the feed-forward blocks of functions or modules";
  let description = [{
    Does what `--glu-fuse` does to each op of `target`, and with `raise_matmuls`
    then what `--glu-raise-matmuls` does. Returns all the blocks that they hold.

    Only reads `target`. Ops that fusion erases leave their handles. Fails
    silenceably, before any change, if a target is not isolated from above.
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       UnitAttr:$raise_matmuls);
  let results = (outs TransformHandleTypeInterface:$blocks);
  let assemblyFormat = [{
    $target (`raise_matmuls` $raise_matmuls^)? attr-dict
    `:` functional-type($target, $blocks)
  }];
}

def Glu_SetSchedulesOp : Glu_TransformOp<"set_schedules"> {
  let summary = "Give blocks their schedules, in place of a planner";
  let description = [{
    Only reads `target`. Fails silenceably, before any change, if a target is
    not a block. Fails definitely if a block's verifier rejects the schedules;
    that block keeps those it had.
  }];
  let arguments = (ins TransformHandleTypeInterface:$target,
                       ArrayAttr:$schedules);
  let assemblyFormat = "$target `to` $schedules attr-dict `:` type($target)";
}

#endif // GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_TD
