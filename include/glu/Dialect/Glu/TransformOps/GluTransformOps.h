//===- GluTransformOps.h - Ops for the transform dialect ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_H
#define GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

#define GET_OP_CLASSES
#include "glu/Dialect/Glu/TransformOps/GluTransformOps.h.inc"

#endif // GLU_DIALECT_GLU_TRANSFORMOPS_GLUTRANSFORMOPS_H
