//===- Arguments.h - A function's arguments from files --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNNER_ARGUMENTS_H
#define GLU_RUNNER_ARGUMENTS_H

#include "glu/Tensor/HostTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// The function `name`. Without a name, `main` or else the only public one.
/// Fails unless host tensors can hold all of its arguments and results.
llvm::Expected<func::FuncOp> findEntry(ModuleOp module, StringRef name);

struct ArgumentSources {
  /// Safetensors files. An argument takes the tensor called `weightPrefix`
  /// followed by its `glu.name` attribute or, without one, by `arg<position>`.
  std::vector<std::string> weightFiles;
  std::string weightPrefix;
  /// One .npy file for each of the other arguments, in order.
  std::vector<std::string> inputFiles;
  /// If set and there are no input files, the other arguments are random.
  std::optional<uint64_t> seed;
  /// Every dynamic size of a random argument.
  int64_t dynamicSize = 1;
};

/// Takes a function that `findEntry` returned.
llvm::Expected<SmallVector<HostTensor>>
loadArguments(func::FuncOp entry, const ArgumentSources &sources,
              Buffer::Placement placement);

/// Whether an argument looks like a weight: a matrix of static shape that is
/// not the first argument.
bool isWeight(BlockArgument argument);

} // namespace mlir::glu

#endif // GLU_RUNNER_ARGUMENTS_H
