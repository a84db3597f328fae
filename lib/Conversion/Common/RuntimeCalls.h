//===- RuntimeCalls.h - Calls into the runtime library --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_COMMON_RUNTIMECALLS_H
#define GLU_LIB_CONVERSION_COMMON_RUNTIMECALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// On a declaration: the real function takes the context before these
/// arguments, and returns a status. `--glu-lower-to-context` adds both.
inline constexpr StringLiteral kRuntimeAttr = "glu.runtime";

/// Calls the function `name` of `glu/Runtime/CudaLaunch.h`, and declares it in
/// `module` if need be.
inline void callRuntime(ImplicitLocOpBuilder &b, ModuleOp module,
                        StringRef name, ValueRange operands) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (!function) {
    auto atStart = OpBuilder::atBlockBegin(module.getBody());
    function = func::FuncOp::create(atStart, module.getLoc(), name,
                                    b.getFunctionType(operands, {}));
    function.setPrivate();
    function->setAttr(kRuntimeAttr, b.getUnitAttr());
  }
  func::CallOp::create(b, function, operands);
}

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_COMMON_RUNTIMECALLS_H
