//===- Executable.h - Run a function on host tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_EXECUTABLE_H
#define GLU_COMPILER_EXECUTABLE_H

#include "glu/Compiler/Loader.h"
#include "glu/Runtime/CudaDevice.h"
#include "glu/Tensor/HostTensor.h"

namespace mlir::glu {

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

  /// Runs the function once more and gives the milliseconds that it took. On a
  /// GPU, neither arguments nor results are copied.
  llvm::Expected<double> time();

  ArrayRef<HostTensor> getResults() const { return results; }
  size_t getScratchBytes() const { return context.scratchBytes; }
  const Buffer &getScratch() const { return scratch; }

private:
  friend class Executable;

  llvm::Error allocateOnHost(const RunOptions &options);
  llvm::Error allocateOnGpu(TypeRange argumentTypes);

  GluEntry *entry = nullptr;
  GluContext context = {};
  SmallVector<HostTensor> arguments;
  std::vector<HostTensor> results;
  SmallVector<GluTensor> argumentViews, resultViews;
  Buffer scratch;
  /// Null on a CPU.
  std::shared_ptr<CudaDevice> gpu;
  SmallVector<CudaDevice::Memory> gpuMemory;
};

/// One function of a module, compiled to machine code.
class Executable {
public:
  /// Compiles and loads the function that `options` names. On failure, emits a
  /// diagnostic and returns null.
  static std::unique_ptr<Executable> compile(ModuleOp module,
                                             const CompileOptions &options);

  /// Checks the arguments, a scalar being a tensor of rank 0, and allocates
  /// what a run needs. Prepares the weights if that was asked for; later
  /// changes to those arguments are then not seen.
  llvm::Expected<Invocation> bind(ArrayRef<HostTensor> arguments,
                                  const RunOptions &options) const;

  /// The two halves of `bind`, for invocations that share their weights.
  /// `prepare` gives the arguments followed by any prepared weights, and lets
  /// go of those that only the preparing reads. Before `bindPrepared`, the
  /// caller may replace the arguments that are not weights.
  llvm::Expected<SmallVector<HostTensor>>
  prepare(ArrayRef<HostTensor> arguments, const RunOptions &options) const;
  llvm::Expected<Invocation> bindPrepared(ArrayRef<HostTensor> prepared,
                                          const RunOptions &options) const;

  Device getDevice() const { return gpu ? Device::Cuda : Device::Cpu; }
  Activations getActivations() const { return activations; }

private:
  Executable(LoadedModule code, CompiledFunction function,
             std::shared_ptr<CudaDevice> gpu, Activations activations)
      : code(std::move(code)), function(std::move(function)),
        gpu(std::move(gpu)), activations(activations) {}

  llvm::Expected<Invocation> bind(const Signature &signature,
                                  ArrayRef<HostTensor> arguments,
                                  const RunOptions &options) const;

  LoadedModule code;
  CompiledFunction function;
  std::shared_ptr<CudaDevice> gpu;
  Activations activations;
};

} // namespace mlir::glu

#endif // GLU_COMPILER_EXECUTABLE_H
