//===- Transforms.h - The rewrites behind the passes ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_TRANSFORMS_H
#define GLU_DIALECT_GLU_TRANSFORMS_TRANSFORMS_H

namespace mlir {
class Operation;
class RewritePatternSet;
class RewriterBase;

namespace glu {

/// What `--glu-fuse` and `--glu-raise-matmuls` do, to the contractions inside
/// `scope`. They return whether anything changed, and erase ops through
/// `rewriter`.
///
/// These are not patterns, because they follow values into callees and erase
/// those that are no longer called. No other thread may work on the module.
bool fuseBlocks(RewriterBase &rewriter, Operation *scope);
bool raiseMatmuls(RewriterBase &rewriter, Operation *scope);

/// Rewrites the block ops on tensors as linalg.
void populateDecomposeBlockPatterns(RewritePatternSet &patterns);

/// Replaces named activations by their defining formulas in `arith` and `math`.
void populateDecomposeActivationPatterns(RewritePatternSet &patterns);

} // namespace glu
} // namespace mlir

#endif // GLU_DIALECT_GLU_TRANSFORMS_TRANSFORMS_H
