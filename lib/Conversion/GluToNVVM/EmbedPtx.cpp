//===- EmbedPtx.cpp - From the GPU module to a string of PTX --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/GpuModule.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Target/LLVM/NVVM/Utils.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUEMBEDPTXPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

namespace {
/// Upstream's serializer looks for a toolkit whether or not the code needs one,
/// and leaves calls unresolved if it finds none.
class PtxSerializer final : public LLVM::ModuleToObject {
public:
  PtxSerializer(gpu::GPUModuleOp device, NVVM::NVVMTargetAttr target)
      : ModuleToObject(*device, target.getTriple(), target.getChip(),
                       target.getFeatures(), target.getO()) {
    NVVM::SerializeGPUModuleBase::init();
  }

private:
  using Libraries = SmallVector<std::unique_ptr<llvm::Module>>;

  std::optional<Libraries> loadBitcodeFiles(llvm::Module &code) override;
  FailureOr<SmallVector<char, 0>> moduleToObject(llvm::Module &code) override;
};
} // namespace

std::optional<PtxSerializer::Libraries>
PtxSerializer::loadBitcodeFiles(llvm::Module &code) {
  auto functions = cast<gpu::GPUModuleOp>(module).getOps<LLVM::LLVMFuncOp>();
  auto callee = llvm::find_if(functions, [](LLVM::LLVMFuncOp function) {
    // The driver provides the function that reports an assertion.
    return function.isExternal() && function.getName() != "__assertfail";
  });
  Libraries libraries;
  if (callee == functions.end())
    return libraries;

  StringRef toolkit = NVVM::getCUDAToolkitPath();
  SmallString<128> path(toolkit.empty() ? "/usr/local/cuda" : toolkit);
  llvm::sys::path::append(path, "nvvm", "libdevice", "libdevice.10.bc");
  if (!llvm::sys::fs::is_regular_file(path)) {
    emitError((*callee).getLoc())
        << "a kernel needs " << (*callee).getName()
        << " of CUDA's libdevice, which is not at " << path
        << "; set CUDA_HOME to a CUDA toolkit";
    return std::nullopt;
  }
  libraries.push_back(loadBitcodeFile(code.getContext(), path));
  if (!libraries.back())
    return std::nullopt;
  return libraries;
}

FailureOr<SmallVector<char, 0>>
PtxSerializer::moduleToObject(llvm::Module &code) {
  FailureOr<SmallString<0>> ptx =
      translateModuleToISA(code, **getOrCreateTargetMachine(),
                           [&] { return emitError(module.getLoc()); });
  if (failed(ptx))
    return failure();
  ptx->push_back('\0');
  return SmallVector<char, 0>(std::move(*ptx));
}

namespace {
struct EmbedPtxPass final : glu::impl::GluEmbedPtxPassBase<EmbedPtxPass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registerGPUDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void runOnOperation() override;
};
} // namespace

void EmbedPtxPass::runOnOperation() {
  ModuleOp host = getOperation();
  auto global = host.lookupSymbol<LLVM::GlobalOp>(kPtxSymbol);
  gpu::GPUModuleOp device = findKernelModule(host);
  if (!global || !device) {
    emitError(host.getLoc(),
              "there are no kernels to embed; run --glu-to-nvvm first");
    return signalPassFailure();
  }

  std::optional<SmallVector<char, 0>> ptx =
      PtxSerializer(device, getTarget(device)).run();
  if (!ptx)
    return signalPassFailure();
  Builder b(host);
  global.setGlobalType(LLVM::LLVMArrayType::get(b.getI8Type(), ptx->size()));
  global.setValueAttr(b.getStringAttr(StringRef(ptx->data(), ptx->size())));
  global.setLinkage(LLVM::Linkage::Private);
  device.erase();
  host->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
}

StringRef glu::getEmbeddedPtx(ModuleOp module) {
  auto global = module.lookupSymbol<LLVM::GlobalOp>(kPtxSymbol);
  return cast<StringAttr>(global.getValueAttr()).getValue().drop_back();
}
