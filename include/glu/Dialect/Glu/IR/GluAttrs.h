//===- GluAttrs.h - The dialect and its attributes ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_IR_GLUATTRS_H
#define GLU_DIALECT_GLU_IR_GLUATTRS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "glu/Dialect/Glu/IR/GluDialect.h.inc"
#include "glu/Dialect/Glu/IR/GluEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "glu/Dialect/Glu/IR/GluAttrs.h.inc"

#endif // GLU_DIALECT_GLU_IR_GLUATTRS_H
