//===- Target.h - The pipeline and machine behind a name ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_TARGET_H
#define GLU_COMPILER_TARGET_H

#include "glu/Schedule/CpuTarget.h"
#include "glu/Schedule/GpuTarget.h"

namespace mlir {
class OpPassManager;

namespace glu {

struct CompileOptions;

/// Where the tensors and the scratch memory of a call lie.
enum class Device { Cpu, Cuda };

/// All that the compiler's drivers know of a back end.
class Target {
public:
  /// The target called `name`. Emits an error at `loc` if there is none.
  static FailureOr<Target> lookup(StringRef name, Location loc);

  Device getDevice() const { return gpu ? Device::Cuda : Device::Cpu; }

  /// The processor that runs the object code.
  const CpuTarget &getHost() const { return host; }

  /// Text that differs between any two targets that get different code, such
  /// as `native` on two machines.
  std::string getFingerprint() const;

  /// The halves of the way to the LLVM dialect. The first ends on tensors, with
  /// the signatures that the entry points will have.
  void buildTensorPipeline(OpPassManager &passes,
                           const CompileOptions &options) const;
  void buildLoweringPipeline(OpPassManager &passes,
                             const CompileOptions &options) const;

private:
  explicit Target(CpuTarget host, std::optional<GpuTarget> gpu = {})
      : host(std::move(host)), gpu(gpu) {}

  CpuTarget host;
  std::optional<GpuTarget> gpu;
};

} // namespace glu
} // namespace mlir

#endif // GLU_COMPILER_TARGET_H
