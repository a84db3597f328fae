//===- Registration.h - Dialects, passes and pipelines --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_COMPILER_REGISTRATION_H
#define GLU_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace glu {

/// Adds the glu dialect, the upstream dialects that the compiler reads and
/// emits, their interface models, and the `transform.glu` ops.
void registerDialects(DialectRegistry &registry);

/// Makes the glu passes and pipelines available to textual pipelines.
void registerPasses();

} // namespace glu
} // namespace mlir

#endif // GLU_COMPILER_REGISTRATION_H
