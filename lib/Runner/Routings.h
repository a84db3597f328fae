//===- Routings.h - Arguments that choose experts -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_RUNNER_ROUTINGS_H
#define GLU_LIB_RUNNER_ROUTINGS_H

#include "glu/Benchmark/Roofline.h"
#include "glu/Tensor/HostTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// The argument of a function that holds the indices of a `glu.moe`.
class RoutingArgument {
public:
  /// Nothing unless `op` is a mixture whose indices are an argument of the
  /// function `entry`, perhaps reshaped or converted.
  static std::optional<RoutingArgument> get(Operation *op, StringRef entry,
                                            ArrayRef<HostTensor> arguments);

  /// Those of `entry` once it is fused, each argument once.
  static std::vector<RoutingArgument> findAll(func::FuncOp entry,
                                              ArrayRef<HostTensor> arguments);

  unsigned getPosition() const { return position; }
  int64_t getExperts() const { return experts; }

  /// The positions of all arguments whose last dimension is that of the
  /// choices.
  ArrayRef<unsigned> getPerChoiceArguments() const { return perChoice; }

  /// Their size there: the op's own, or else a usual one.
  int64_t getDefaultChoices() const { return choices; }

  /// Lets each token choose experts at random, and none twice if there are
  /// enough. A seed gives the same choices everywhere.
  void fillRandom(const HostTensor &indices, uint64_t seed) const;

  ExpertUse countUse(const HostTensor &indices) const;

  /// The same choices among other experts. Turns share no expert until there
  /// are none left.
  llvm::Expected<HostTensor> renumber(const HostTensor &indices,
                                      int64_t turn) const;

private:
  RoutingArgument(unsigned position, int64_t experts)
      : position(position), experts(experts) {}

  unsigned position;
  int64_t experts;
  int64_t choices = 2;
  SmallVector<unsigned> perChoice;
};

} // namespace mlir::glu

#endif // GLU_LIB_RUNNER_ROUTINGS_H
