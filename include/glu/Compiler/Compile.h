//===- Compile.h - From a module to object code ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_COMPILE_H
#define GLU_COMPILER_COMPILE_H

#include "glu/Compiler/Target.h"
#include "glu/Schedule/Activations.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::glu {

struct CompileOptions {
  /// The function to compile; if empty, every public one. All that they do not
  /// use is dropped.
  std::string entry = "main";
  /// `native`, an LLVM CPU name, `sm_80` or `sm_90a`.
  std::string target = "native";
  /// Add a prepare function that packs the weights once, instead of reading
  /// them as they lie on each run. A GPU gains nothing by it, and gets none.
  bool prepareWeights = false;
  /// Let that store floats in fewer bytes, where it changes no bit of a result.
  bool compactWeights = true;
  /// What a CPU may round the inputs of quantized weights to.
  Activations activations = Activations::Float;
  /// Compile the program as it is written, to plain loops and libm calls,
  /// with none of the glu kernels or approximations. For references.
  bool plain = false;

  /// All of the above as text, for the key of a cache.
  std::string getFingerprint() const;
};

/// A pair of entry points, `glu_NAME` and `glu_NAME_query`.
struct Signature {
  std::string name;
  /// A type that is not shaped is a scalar, which lies on the host.
  FunctionType type;
  /// The arguments of which a call needs only the sizes, not the data.
  BitVector unreadArguments;
};

/// What one function of the source became.
struct CompiledFunction {
  Signature main;
  /// Takes the source function's arguments. Its results follow those in a call
  /// of `main`.
  std::optional<Signature> prepare;
};

/// A module in the LLVM dialect, with the entry points of `glu-c/Abi.h`.
struct LoweredModule {
  Target target;
  SmallVector<CompiledFunction, 1> functions;
  OwningOpRef<ModuleOp> module;
};

/// The same as a position-independent object file.
struct CompiledModule {
  Target target;
  SmallVector<CompiledFunction, 1> functions;
  std::unique_ptr<llvm::MemoryBuffer> object;
};

/// These work on a copy of `module`, for any target. On failure, they emit a
/// diagnostic.
FailureOr<LoweredModule> lower(ModuleOp module, const CompileOptions &options);
FailureOr<CompiledModule> compile(ModuleOp module,
                                  const CompileOptions &options);

} // namespace mlir::glu

#endif // GLU_COMPILER_COMPILE_H
