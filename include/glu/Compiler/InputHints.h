//===- InputHints.h - What to do about a front end's own IR ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_INPUTHINTS_H
#define GLU_COMPILER_INPUTHINTS_H

namespace mlir {
class DialectRegistry;

namespace glu {

/// Makes the parser's error on torch, StableHLO or ONNX ops say how to get
/// linalg from that front end. For tools: it adds a diagnostic handler to the
/// context, at the first `func` op.
void registerInputHints(DialectRegistry &registry);

} // namespace glu
} // namespace mlir

#endif // GLU_COMPILER_INPUTHINTS_H
