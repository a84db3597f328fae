//===- Executable.h - Compile and run in this process ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_EXECUTABLE_H
#define GLU_COMPILER_EXECUTABLE_H

#include "glu-c/Abi.h"
#include "glu/Tensor/HostTensor.h"
#include "mlir/IR/BuiltinOps.h"

namespace llvm {
class MemoryBuffer;
namespace orc {
class LLJIT;
} // namespace orc
} // namespace llvm

namespace mlir::glu {

struct CompileOptions {
  /// The function to compile. All that it does not use is dropped.
  std::string entry = "main";
  /// `native`, or an LLVM CPU name whose instructions this machine has.
  std::string target = "native";
  /// Pack the weights when arguments are bound, instead of reading them as
  /// they lie on each run.
  bool prepareWeights = false;
  /// Compile the program as it is written, to plain loops and libm calls,
  /// with none of the glu kernels or approximations. For references.
  bool plain = false;
};

struct RunOptions {
  int64_t threads = 1;
  /// For results, scratch memory and prepared weights.
  Buffer::Placement placement = Buffer::Placement::Fast;
  /// Used if it is large enough. Invocations that never run at the same time
  /// can share one, which then stays in the cache.
  Buffer scratch = {};
};

/// A function with its arguments, results and scratch memory in place. Must not
/// outlive its executable.
class Invocation {
public:
  /// Computes the results from the arguments' present contents. Allocates
  /// nothing.
  llvm::Error run();

  ArrayRef<HostTensor> getResults() const { return results; }
  size_t getScratchBytes() const { return context.scratchBytes; }
  const Buffer &getScratch() const { return scratch; }

private:
  friend class Executable;

  GluEntry *entry = nullptr;
  GluContext context = {};
  SmallVector<HostTensor> arguments, results;
  SmallVector<GluTensor> argumentViews, resultViews;
  Buffer scratch;
};

/// One function of a module, compiled to machine code.
class Executable {
public:
  /// Compiles a copy of `module`. On failure, emits a diagnostic and returns
  /// null.
  static std::unique_ptr<Executable> compile(ModuleOp module,
                                             const CompileOptions &options);
  ~Executable();

  /// Checks the arguments, a scalar being a tensor of rank 0, and allocates
  /// what a run needs. Prepares the weights if that was asked for; later
  /// changes to those arguments are then not seen.
  llvm::Expected<Invocation> bind(ArrayRef<HostTensor> arguments,
                                  const RunOptions &options) const;

private:
  /// A compiled function, with its scalars as tensors of rank 0.
  struct Function {
    SmallVector<RankedTensorType> arguments, results;
    GluEntry *entry = nullptr;
    GluQuery *query = nullptr;
  };

  Executable();

  llvm::Error load(std::unique_ptr<llvm::MemoryBuffer> object);
  llvm::Error resolve(StringRef name, FunctionType type, Function &function);

  static llvm::Expected<Invocation> bind(const Function &function,
                                         ArrayRef<HostTensor> arguments,
                                         const RunOptions &options);

  std::unique_ptr<llvm::orc::LLJIT> jit;
  Function main;
  std::optional<Function> prepare;
};

} // namespace mlir::glu

#endif // GLU_COMPILER_EXECUTABLE_H
