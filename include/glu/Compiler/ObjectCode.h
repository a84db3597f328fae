//===- ObjectCode.h - From the LLVM dialect to machine code ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_OBJECTCODE_H
#define GLU_COMPILER_OBJECTCODE_H

#include "glu/Schedule/CpuTarget.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::glu {

/// Optimizes and compiles the output of `--glu-to-cpu` to a
/// position-independent object file. On failure, emits a diagnostic and returns
/// null.
std::unique_ptr<llvm::MemoryBuffer> emitObject(ModuleOp module,
                                               const CpuTarget &target);

} // namespace mlir::glu

#endif // GLU_COMPILER_OBJECTCODE_H
