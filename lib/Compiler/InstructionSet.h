//===- InstructionSet.h - The instructions that code may use --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_COMPILER_INSTRUCTIONSET_H
#define GLU_LIB_COMPILER_INSTRUCTIONSET_H

#include "glu/Schedule/CpuTarget.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::glu {

/// LLVM's name for what all CPUs of the target's architecture have.
StringRef getBaselineCpu(const CpuTarget &target);

/// Tunes the functions of `module` for `target`, but lets them use only those
/// of its extensions that `guardEntryPoints` checks for.
void selectInstructions(llvm::Module &module, const CpuTarget &target);

/// Puts baseline code in front of each entry point, which returns
/// GLU_DEVICE_ERROR if the CPU lacks one of those extensions.
void guardEntryPoints(llvm::Module &module, const CpuTarget &target);

} // namespace mlir::glu

#endif // GLU_LIB_COMPILER_INSTRUCTIONSET_H
