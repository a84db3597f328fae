//===- Contraction.h - Linalg ops that are projections --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CONTRACTION_H
#define GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CONTRACTION_H

#include "View.h"

namespace mlir::glu {

/// A linalg op that adds products of floats to its destination, whatever its
/// name, with one operand taken as the tokens and the other as the weight.
struct Contraction {
  Operation *op;
  /// Views of the op's result and operands, or of their reshapes if only those
  /// show a token's choices. They have a batch only if the weight really
  /// differs along it.
  View result, input, weight;

  /// Whether `op` multiplies two float tensors and sums the products.
  static bool isCandidate(Operation *op);

  /// The number of the operand that is the weight as the op is usually read.
  static unsigned getUsualWeight(Operation *candidate);

  /// Fails if the indexing maps are not those of a projection.
  static std::optional<Contraction> match(Dataflow &flow, Operation *candidate,
                                          unsigned weightOperand);

  /// The same for a down projection that also adds up each token's choices, as
  /// `einsum("tkf,tkfd->td")` does. They are the run of its result.
  static std::optional<Contraction>
  matchCombining(Dataflow &flow, Operation *candidate, unsigned weightOperand);

  /// Null if `result` is a reshape; the sums then start from zero.
  Value getAccumulator() const;

  /// The tensors that can serve as the input, from the operand backwards.
  SmallVector<View> getInputSources(Dataflow &flow) const;

  /// The best tensor to read the units of `window` from.
  View getMatrix(Dataflow &flow, std::optional<Window> window) const;

  bool hasSameInput(Dataflow &flow, const Contraction &other) const;
};

} // namespace mlir::glu

#endif // GLU_LIB_DIALECT_GLU_TRANSFORMS_FUSE_CONTRACTION_H
