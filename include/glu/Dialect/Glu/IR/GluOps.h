//===- GluOps.h - The ops of the glu dialect ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUOPS_H
#define GLU_DIALECT_GLU_IR_GLUOPS_H

#include "glu/Dialect/Glu/IR/Projection.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "glu/Dialect/Glu/IR/GluInterfaces.h.inc"

#define GET_OP_CLASSES
#include "glu/Dialect/Glu/IR/GluOps.h.inc"

#endif // GLU_DIALECT_GLU_IR_GLUOPS_H
