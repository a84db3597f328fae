//===- LowerLaunches.cpp - Launches as calls of the runtime ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/GpuModule.h"
#include "../Common/RuntimeCalls.h"
#include "AbiBuilder.h"
#include "glu/Conversion/Passes.h"
#include "glu/Schedule/GpuTarget.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <variant>

namespace mlir::glu {
#define GEN_PASS_DEF_GLULOWERLAUNCHESPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

/// Constants travel in the PTX as text, which the driver must parse.
constexpr int64_t kMaxConstantBytes = 16 << 20;

namespace {
class LaunchLowering {
public:
  LaunchLowering(ModuleOp host, gpu::GPUModuleOp device,
                 const GpuTarget &target);

  void lower(gpu::LaunchFuncOp launch);
  LogicalResult lower(memref::GetGlobalOp use);

  /// Drops the host's copies of constants.
  void finish();

private:
  /// An integer, or the address of a global.
  using Field = std::variant<int64_t, LLVM::GlobalOp>;

  LLVM::GlobalOp addRecord(const Twine &name, ArrayRef<Field> fields);
  LLVM::GlobalOp addName(StringRef name);
  LLVM::GlobalOp getKernelRecord(gpu::LaunchFuncOp launch);
  Value packArguments(AbiBuilder &b, ValueRange operands);

  ModuleOp host;
  SymbolTable hostSymbols, deviceSymbols;
  LLVM::GlobalOp moduleRecord;
  DenseMap<StringAttr, LLVM::GlobalOp> kernelRecords;
  /// For each constant, the name that it has on the device.
  DenseMap<memref::GlobalOp, LLVM::GlobalOp> constantNames;
  int64_t constantBytes = 0;
};
} // namespace

LaunchLowering::LaunchLowering(ModuleOp host, gpu::GPUModuleOp device,
                               const GpuTarget &target)
    : host(host), hostSymbols(host), deviceSymbols(device) {
  OpBuilder detached(host.getContext());
  auto ptx = LLVM::GlobalOp::create(
      detached, host.getLoc(),
      LLVM::LLVMArrayType::get(detached.getI8Type(), 0),
      /*isConstant=*/true, LLVM::Linkage::External, kPtxSymbol, Attribute());
  hostSymbols.insert(ptx);
  // A GluCudaModule.
  moduleRecord =
      addRecord("glu.module", {ptx, target.computeCapability, /*library=*/0});
}

/// A struct of `glu/Runtime/CudaLaunch.h`, all of whose fields have 64 bits.
LLVM::GlobalOp LaunchLowering::addRecord(const Twine &name,
                                         ArrayRef<Field> fields) {
  ImplicitLocOpBuilder b(host.getLoc(), host.getContext());
  auto types = llvm::map_to_vector(fields, [&](const Field &field) -> Type {
    if (std::holds_alternative<int64_t>(field))
      return b.getI64Type();
    return b.getType<LLVM::LLVMPointerType>();
  });
  auto type = LLVM::LLVMStructType::getLiteral(b.getContext(), types);
  auto global =
      LLVM::GlobalOp::create(b, type, /*isConstant=*/false,
                             LLVM::Linkage::Internal, name.str(), Attribute());
  hostSymbols.insert(global);

  b.createBlock(&global.getInitializerRegion());
  Value record = LLVM::PoisonOp::create(b, type);
  for (auto [position, field] : llvm::enumerate(fields)) {
    const int64_t *number = std::get_if<int64_t>(&field);
    Value value =
        number ? Value(LLVM::ConstantOp::create(b, b.getI64Type(), *number))
               : LLVM::AddressOfOp::create(b, std::get<LLVM::GlobalOp>(field));
    record = LLVM::InsertValueOp::create(b, record, value, int64_t(position));
  }
  LLVM::ReturnOp::create(b, record);
  return global;
}

LLVM::GlobalOp LaunchLowering::addName(StringRef name) {
  return addString(hostSymbols, name + ".name", name);
}

LLVM::GlobalOp LaunchLowering::getKernelRecord(gpu::LaunchFuncOp launch) {
  StringAttr name = launch.getKernelName();
  LLVM::GlobalOp &record = kernelRecords[name];
  if (record)
    return record;
  auto cluster = deviceSymbols.lookup(name)->getAttrOfType<DenseI32ArrayAttr>(
      NVVM::NVVMDialect::getClusterDimAttrName());
  // A GluCudaKernel.
  return record = addRecord(
             name.getValue() + ".kernel",
             {moduleRecord, addName(name),
              *getConstantIntValue(launch.getBlockSizeX()),
              *getConstantIntValue(launch.getDynamicSharedMemorySize()),
              cluster ? cluster[0] : 1, launch->hasAttr(kPersistentAttr),
              launch->hasAttr(kDependentAttr), /*handle=*/0,
              /*readyDevices=*/0});
}

/// An array with the address of each parameter that the kernel has in PTX.
Value LaunchLowering::packArguments(AbiBuilder &b, ValueRange operands) {
  SmallVector<Value> parameters;
  for (Value operand : operands) {
    Value converted = b.cast(operand, b.convert(operand.getType()));
    if (auto memref = dyn_cast<MemRefType>(operand.getType()))
      MemRefDescriptor::unpack(b, b.getLoc(), converted, memref, parameters);
    else
      parameters.push_back(converted);
  }

  Value addresses = b.allocateBytes(parameters.size() * sizeof(void *));
  for (auto [position, parameter] : llvm::enumerate(parameters)) {
    // A tensor map is passed by value, and already lies on the stack.
    Value address = parameter;
    if (!llvm::is_contained(operands, parameter) ||
        parameter.getType() != b.getPointerType()) {
      address = b.allocateBytes(
          DataLayout::closest(host).getTypeSize(parameter.getType()));
      b.store(parameter, address, 0);
    }
    b.store(address, addresses, position * sizeof(void *));
  }
  return addresses;
}

void LaunchLowering::lower(gpu::LaunchFuncOp launch) {
  AbiBuilder b(launch);
  callRuntime(b, host, "gluCudaLaunch",
              {LLVM::AddressOfOp::create(b, getKernelRecord(launch)),
               launch.getGridSizeX(),
               packArguments(b, launch.getKernelOperands())});
  launch.erase();
}

LogicalResult LaunchLowering::lower(memref::GetGlobalOp use) {
  MemRefType type = use.getType();
  auto global = hostSymbols.lookup<memref::GlobalOp>(use.getName());
  LLVM::GlobalOp &name = constantNames[global];
  if (!name) {
    constantBytes +=
        type.getNumElements() * getElementBytes(type.getElementType());
    if (constantBytes > kMaxConstantBytes)
      return emitError(use.getLoc())
             << "code for a GPU holds at most " << (kMaxConstantBytes >> 20)
             << " MiB of constants; pass large weights as arguments";
    memref::GlobalOp onDevice = global.clone();
    onDevice.setName("constant");
    onDevice.setPublic();
    name = addName(deviceSymbols.insert(onDevice));
  }

  AbiBuilder b(use);
  Value address = b.allocateBytes(sizeof(void *));
  callRuntime(b, host, "gluCudaFindConstant",
              {LLVM::AddressOfOp::create(b, moduleRecord),
               LLVM::AddressOfOp::create(b, name), address});
  SmallVector<Index> sizes(type.getShape());
  use.replaceAllUsesWith(b.wrap(type, b.loadPointer(address, 0), sizes));
  use.erase();
  return success();
}

void LaunchLowering::finish() {
  for (memref::GlobalOp global : llvm::make_first_range(constantNames))
    hostSymbols.erase(global);
}

namespace {
struct LowerLaunchesPass final
    : glu::impl::GluLowerLaunchesPassBase<LowerLaunchesPass> {
  void runOnOperation() override {
    ModuleOp host = getOperation();
    gpu::GPUModuleOp device = findKernelModule(host);
    if (!device) {
      emitError(host.getLoc(), "there are no kernels; run --glu-to-gpu first");
      return signalPassFailure();
    }
    FailureOr<GpuTarget> target =
        GpuTarget::lookup(getTarget(device).getChip(), host.getLoc());
    if (failed(target))
      return signalPassFailure();

    LaunchLowering lowering(host, device, *target);
    if (host.walk([&](memref::GetGlobalOp use) {
              return WalkResult(lowering.lower(use));
            })
            .wasInterrupted())
      return signalPassFailure();
    host.walk([&](gpu::LaunchFuncOp launch) { lowering.lower(launch); });
    lowering.finish();
  }
};
} // namespace
