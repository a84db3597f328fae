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

/// Registers LLVM's back ends, once and safely from any thread.
void initializeBackEnds();

enum class CodeFormat { LLVMIR, Assembly, Object };

/// Optimizes and compiles the output of `--glu-to-cpu` to position-independent
/// code. On a CPU that lacks its instructions, each entry point returns
/// GLU_DEVICE_ERROR. On failure, emits a diagnostic and returns null.
std::unique_ptr<llvm::MemoryBuffer>
emitCode(ModuleOp module, const CpuTarget &target, CodeFormat format);

inline std::unique_ptr<llvm::MemoryBuffer> emitObject(ModuleOp module,
                                                      const CpuTarget &target) {
  return emitCode(module, target, CodeFormat::Object);
}

} // namespace mlir::glu

#endif // GLU_COMPILER_OBJECTCODE_H
