//===- Extension.h - Register the transform.glu ops -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMOPS_EXTENSION_H
#define GLU_DIALECT_GLU_TRANSFORMOPS_EXTENSION_H

namespace mlir {
class DialectRegistry;

namespace glu {

void registerTransformDialectExtension(DialectRegistry &registry);

} // namespace glu
} // namespace mlir

#endif // GLU_DIALECT_GLU_TRANSFORMOPS_EXTENSION_H
