//===- Roofline.h - The least time that a machine allows ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_BENCHMARK_ROOFLINE_H
#define GLU_BENCHMARK_ROOFLINE_H

#include "glu/Schedule/Activations.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>
#include <optional>

namespace mlir {
class Operation;
} // namespace mlir

namespace mlir::glu {

/// What any dense kernel must do. A multiply-add is two operations.
struct Workload {
  /// Of a quantized weight, its codes' bits and its factors.
  double weightBytes = 0;
  /// Products of a code and an input that may be rounded to 8 bits.
  double int8Operations = 0;
  /// Products of two bf16 values, for which some CPUs have faster instructions.
  double bf16Operations = 0;
  /// All other products.
  double f32Operations = 0;
  /// Of all mixtures together. The other figures count only these experts.
  int64_t expertsTouched = 0;
};

/// What the routing of a mixture asks for.
struct ExpertUse {
  /// The experts that any token chooses.
  int64_t touched = 0;
  /// The choices of all tokens, without those of no expert.
  int64_t choices = 0;
};

/// Sums the work of the glu blocks under `root`, each counted once. `tokens`
/// stands in where a block's own count is dynamic. Returns nothing if there is
/// no block, if a weight has a dynamic size, or if `getUse` does not know the
/// routing of a mixture.
std::optional<Workload>
countWorkload(Operation *root, int64_t tokens, Activations activations,
              llvm::function_ref<std::optional<ExpertUse>(Operation *)> getUse);

/// The best rates of this machine's memory and vector units.
struct Roofline {
  double bytesPerSecond = 0;
  double int8OperationsPerSecond = 0;
  double bf16OperationsPerSecond = 0;
  double f32OperationsPerSecond = 0;

  /// The longer of the time to read the weights from main memory and the time
  /// to do the arithmetic. Weights that stay in a cache can beat this.
  double getMilliseconds(const Workload &workload) const;
};

/// Measures the roofline of `threads` threads, in about half a second.
Roofline measureRoofline(unsigned threads);

/// How many bytes a loop must cycle through for its reads to miss every cache:
/// several times the size of all of this machine's caches.
int64_t getColdBytes();

} // namespace mlir::glu

#endif // GLU_BENCHMARK_ROOFLINE_H
