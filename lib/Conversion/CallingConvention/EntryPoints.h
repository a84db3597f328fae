//===- EntryPoints.h - The functions that C calls -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_CALLINGCONVENTION_ENTRYPOINTS_H
#define GLU_LIB_CONVERSION_CALLINGCONVENTION_ENTRYPOINTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// Adds the entry point and the query of `function`, whose memory is planned,
/// and makes `function` private. Both take the context already, and fail by
/// `cf.assert`.
LogicalResult addEntryPoints(func::FuncOp function, SymbolTable &symbols);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_CALLINGCONVENTION_ENTRYPOINTS_H
