//===- Optimize.cpp - Run a textual pass pipeline -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"
#include "glu-c/Compiler.h"
#include "glu/Compiler/Registration.h"
#include "mlir/IR/Remarks.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>

using namespace mlir;
using namespace mlir::glu;
using remark::detail::Remark;

static std::string getMessage(const Remark &remark) {
  auto describe = [](const Remark::Arg &argument) {
    bool isProse = argument.key == "Reason" || argument.key == "Remark";
    return isProse ? argument.val : argument.key + "=" + argument.val;
  };
  return llvm::join(llvm::map_to_vector(remark.getArgs(), describe), ", ");
}

namespace {
class RemarkForwarder final : public remark::detail::MLIRRemarkStreamerBase {
public:
  RemarkForwarder(GluRemarkHandler handler, void *closure)
      : handler(handler), closure(closure) {}

  void streamOptimizationRemark(const Remark &remark) override {
    std::string kind = remark.getRemarkTypeString().lower(),
                category = remark.getCombinedCategoryName().str(),
                name = remark.getRemarkName().str(),
                function = remark.getFunction().str(),
                message = getMessage(remark),
                location = llvm::formatv("{0}", remark.getLocation());
    GluRemark forwarded{kind.c_str(),     category.c_str(), name.c_str(),
                        function.c_str(), message.c_str(),  location.c_str()};
    handler(closure, &forwarded);
  }

private:
  GluRemarkHandler handler;
  void *closure;
};
} // namespace

static LogicalResult forwardRemarks(MLIRContext &context,
                                    GluRemarkHandler handler, void *closure) {
  // For a fixed order, on the caller's thread.
  context.disableMultithreading();
  remark::RemarkCategories all;
  all.passed = all.missed = all.failed = all.analysis = ".*";
  return remark::enableOptimizationRemarks(
      context, std::make_unique<RemarkForwarder>(handler, closure),
      std::make_unique<remark::RemarkEmittingPolicyAll>(), all);
}

static LogicalResult addPipeline(StringRef pipeline, PassManager &passes,
                                 Location loc) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    registerAllPasses();
    glu::registerPasses();
  });

  // As with --pass-pipeline, this anchor means the module itself.
  StringRef inner = pipeline.trim();
  if (inner.consume_front("builtin.module(") && inner.consume_back(")"))
    pipeline = inner;
  std::string error;
  llvm::raw_string_ostream errors(error);
  if (failed(parsePassPipeline(pipeline, passes, errors)))
    return emitError(loc) << "invalid pipeline: " << StringRef(error).trim();
  return success();
}

char *gluOptimize(const char *ir, size_t size, const char *pipeline,
                  GluRemarkHandler onRemark, void *closure,
                  char **diagnostics) {
  Session session(StringRef(ir, size), diagnostics);
  MLIRContext *context = session.getContext();
  if (onRemark && failed(forwardRemarks(*context, onRemark, closure)))
    return nullptr;
  auto passes =
      PassManager::on<ModuleOp>(context, PassManager::Nesting::Implicit);
  if (failed(addPipeline(pipeline, passes, session.getLoc())))
    return nullptr;
  OwningOpRef<ModuleOp> module = session.parse();
  if (!module || failed(passes.run(*module)))
    return nullptr;

  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return copyText(text);
}
