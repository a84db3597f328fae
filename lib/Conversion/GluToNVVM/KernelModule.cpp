//===- KernelModule.cpp - The GPU module, and launches of its kernels -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KernelModule.h"

#include "../Common/GpuModule.h"
#include "../Common/RuntimeCalls.h"
#include "glu/Runtime/CudaLaunch.h"

using namespace mlir;
using namespace mlir::glu;

static gpu::GPUModuleOp getOrCreateDevice(ModuleOp host,
                                          const GpuTarget &target) {
  if (gpu::GPUModuleOp device = findKernelModule(host))
    return device;

  ImplicitLocOpBuilder b(host.getLoc(), host.getContext());
  host->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), b.getUnitAttr());
  // PTX 8.0 came with CUDA 12.0, which the launcher needs too.
  Attribute chip =
      NVVM::NVVMTargetAttr::get(b.getContext(), /*optLevel=*/3,
                                "nvptx64-nvidia-cuda", target.chip, "+ptx80");
  auto device =
      gpu::GPUModuleOp::create(b, kKernelModuleSymbol, ArrayRef(chip));
  SymbolTable(host).insert(device);

  // TMA's swizzle repeats every eight rows.
  b.setInsertionPointToStart(device.getBody());
  LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         kSharedMemorySymbol, Attribute(),
                         /*alignment=*/8 * kSwizzleBytes,
                         static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  return device;
}

LogicalResult KernelModule::verifyHost(ModuleOp host, const GpuTarget &target) {
  gpu::GPUModuleOp device = findKernelModule(host);
  if (device && getTarget(device).getChip() != target.chip)
    return emitError(device.getLoc())
           << "these kernels are not for " << target.chip;

  for (auto symbol : host.getOps<SymbolOpInterface>()) {
    if (symbol == device || symbol->hasAttr(kRuntimeAttr))
      continue;
    StringRef name = symbol.getName();
    if (isa<gpu::GPUModuleOp>(*symbol))
      return emitError(symbol.getLoc())
             << "a module for a GPU cannot bring kernels of its own";
    if (name.starts_with("gluCuda") || name == kKernelModuleSymbol ||
        name == kPtxSymbol)
      return emitError(symbol.getLoc())
             << "the name @" << name << " is reserved for the launcher";
  }
  return success();
}

KernelModule::KernelModule(ModuleOp host, const GpuTarget &target)
    : host(host), target(target), device(getOrCreateDevice(host, target)),
      outliner(device) {}

static void makeKernel(func::FuncOp function, const Launch &launch) {
  using NVVM::NVVMDialect;
  Builder b(function);
  function.setPublic();
  function.setNoInline(false);
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function->setAttr(NVVMDialect::getMaxntidAttrName(),
                    b.getDenseI32ArrayAttr(launch.threads));
  // Without this, ptxas aims at more blocks than fit and ignores setmaxnreg.
  function->setAttr(NVVMDialect::getMinctasmAttrName(), b.getI32IntegerAttr(1));
  if (launch.cluster > 1)
    function->setAttr(NVVMDialect::getClusterDimAttrName(),
                      b.getDenseI32ArrayAttr({int32_t(launch.cluster), 1, 1}));

  Type tensorMap =
      LLVM::LLVMArrayType::get(b.getI8Type(), GLU_TENSOR_MAP_BYTES);
  for (auto [position, type] : llvm::enumerate(function.getArgumentTypes()))
    if (isa<LLVM::LLVMPointerType>(type))
      function.setArgAttrs(
          position,
          {b.getNamedAttr(LLVM::LLVMDialect::getByValAttrName(),
                          TypeAttr::get(tensorMap)),
           b.getNamedAttr(LLVM::LLVMDialect::getAlignAttrName(),
                          b.getI64IntegerAttr(GLU_TENSOR_MAP_ALIGNMENT))});
}

void KernelModule::launch(GpuBuilder &b, const Launch &launch,
                          function_ref<void()> body) {
  auto [function, call, isNew] = outliner.emitOutlined(b, launch.name, body);
  if (isNew)
    makeKernel(function, launch);

  auto inX = [&](Index size) {
    return gpu::KernelDim3{b.value(size), b.value(1), b.value(1)};
  };
  gpu::KernelDim3 grid = inX(launch.blocks), block = inX(launch.threads);
  auto kernel = SymbolRefAttr::get(SymbolTable::getSymbolName(device),
                                   FlatSymbolRefAttr::get(function));
  auto op = gpu::LaunchFuncOp::create(
      b, kernel, grid, block, b.i32(launch.sharedBytes), call.getOperands());
  if (launch.isPersistent)
    op->setAttr(kPersistentAttr, b.getUnitAttr());
  if (target.isHopper)
    op->setAttr(kDependentAttr, b.getUnitAttr());
  call.erase();
}

void KernelModule::launchForEach(GpuBuilder &b, StringRef name, Index count,
                                 function_ref<void(Index)> body) {
  constexpr int64_t kThreads = 256, kMaxBlocks = 1 << 16;
  launch(b, {name, min(ceilDiv(count, kThreads), kMaxBlocks), kThreads}, [&] {
    awaitEarlierKernels(b);
    b.forEachInGrid(count, kThreads, body);
  });
}

void KernelModule::awaitEarlierKernels(GpuBuilder &b) const {
  if (!target.isHopper)
    return;
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::launch_dependents);
}
