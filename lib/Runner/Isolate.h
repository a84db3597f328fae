//===- Isolate.h - One function and what it uses --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_RUNNER_ISOLATE_H
#define GLU_LIB_RUNNER_ISOLATE_H

#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::glu {

/// A copy of what `entry` uses of its module, in which it is the only public
/// symbol, after `passes`. Null if one of them fails.
template <typename... Passes>
OwningOpRef<ModuleOp> isolate(func::FuncOp entry, Passes... passes) {
  OwningOpRef<ModuleOp> module = entry->getParentOfType<ModuleOp>().clone();
  for (auto symbol : module->getOps<SymbolOpInterface>())
    symbol.setVisibility(symbol.getName() == entry.getName()
                             ? SymbolTable::Visibility::Public
                             : SymbolTable::Visibility::Private);
  PassManager manager(entry.getContext());
  manager.addPass(createSymbolDCEPass());
  (manager.addPass(std::move(passes)), ...);
  if (failed(manager.run(*module)))
    return nullptr;
  return module;
}

/// Hides remarks on programs that the user did not write.
class SilenceRemarks : public ScopedDiagnosticHandler {
public:
  explicit SilenceRemarks(MLIRContext *context)
      : ScopedDiagnosticHandler(context, [](Diagnostic &diagnostic) {
          return success(diagnostic.getSeverity() ==
                         DiagnosticSeverity::Remark);
        }) {}
};

/// The same, inlined and fused, to see which blocks it has.
inline OwningOpRef<ModuleOp> isolateFused(func::FuncOp entry) {
  SilenceRemarks silence(entry.getContext());
  return isolate(entry, createInlinerPass(), createGluFusePass());
}

} // namespace mlir::glu

#endif // GLU_LIB_RUNNER_ISOLATE_H
