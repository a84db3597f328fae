//===- InterfaceModels.h - Tiling, sharding and bufferization -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_DIALECT_GLU_TRANSFORMS_INTERFACEMODELS_H
#define GLU_DIALECT_GLU_TRANSFORMS_INTERFACEMODELS_H

namespace mlir {
class DialectRegistry;

namespace glu {

void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);
void registerShardingInterfaceExternalModels(DialectRegistry &registry);
void registerTilingInterfaceExternalModels(DialectRegistry &registry);

} // namespace glu
} // namespace mlir

#endif // GLU_DIALECT_GLU_TRANSFORMS_INTERFACEMODELS_H
