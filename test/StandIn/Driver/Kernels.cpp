//===- Kernels.cpp - Loading and launching kernels ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"
#include "Machine/Launch.h"
#include "Machine/SharedMemory.h"
#include "Type.h"

#include <cstring>

using namespace mlir::glu::standin;

/// What a kernel gets without asking, static and dynamic together.
constexpr unsigned defaultSharedBytes = 48 * 1024;
constexpr unsigned maxPortableClusterSize = 8;

/// The kernel of a handle, sharing ownership of its module.
static std::shared_ptr<Kernel> getKernel(Device &device, const void *handle) {
  for (const std::shared_ptr<Module> &module : device.libraries)
    for (auto &entry : module->kernels)
      if (&entry.second == handle)
        return {module, &entry.second};
  fail(CUDA_ERROR_INVALID_HANDLE, "the kernel is not a loaded one");
}

template <typename Value>
static Value &find(llvm::StringMap<Value> &values, const char *name) {
  auto found = values.find(name);
  if (found == values.end())
    fail(CUDA_ERROR_NOT_FOUND, "the library has no '{0}'", name);
  return found->second;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *,
                           void **, unsigned, CUlibraryOption *, void **,
                           unsigned) {
  return call([&](Device &device) {
    *library = device.libraries.add(std::make_shared<Module>(parseModule(
        static_cast<const char *>(code), device.chip, device.memory)));
  });
}

CUresult cuLibraryUnload(CUlibrary library) {
  return call([&](Device &device) { device.libraries.erase(library); });
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library,
                            const char *name) {
  return call([&](Device &device) {
    *kernel = reinterpret_cast<CUkernel>(
        &find(device.libraries.get(library)->kernels, name));
  });
}

CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size,
                            CUlibrary library, const char *name) {
  return callInContext([&](Device &device) {
    Global global = find(device.libraries.get(library)->globals, name);
    if (address)
      *address = global.address;
    if (size)
      *size = global.size;
  });
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value,
                              CUkernel handle, CUdevice ordinal) {
  if (ordinal != 0)
    return CUDA_ERROR_INVALID_DEVICE;
  return call([&](Device &device) {
    Kernel &kernel = *getKernel(device, handle);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      return checkArgument(value >= -1 && value <= 100,
                           "a carve-out is a percentage");
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      fail(CUDA_ERROR_NOT_SUPPORTED, "kernel attribute {0} is not modelled",
           int(attribute));
    checkArgument(value >= 0 && value + kernel.staticSharedBytes <=
                                    device.getMaxSharedBytes(),
                  "the device has less shared memory than the kernel asks for");
    kernel.maxDynamicSharedBytes = value;
  });
}

static void applyAttribute(const Device &device,
                           const CUlaunchAttribute &attribute, Launch &launch) {
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_IGNORE)
    return;
  if (device.chip < 90)
    fail(CUDA_ERROR_NOT_SUPPORTED, "launch attribute {0} needs sm_90",
         int(attribute.id));
  if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
    launch.isDependent = attribute.value.programmaticStreamSerializationAllowed;
  } else if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    auto [x, y, z] = attribute.value.clusterDim;
    launch.clusterSize = {x, y, z};
  } else {
    fail(CUDA_ERROR_NOT_SUPPORTED, "launch attribute {0} is not modelled",
         int(attribute.id));
  }
}

static void checkShape(const Launch &launch) {
  const Kernel &kernel = *launch.kernel;
  auto [x, y, z] = launch.blocks;
  checkArgument(x && y && z && x <= INT32_MAX && y <= 65535 && z <= 65535,
                "the grid is empty or too large");
  uint64_t threads = volume(launch.threads);
  checkArgument(threads && threads <= 1024 && launch.threads[2] <= 64,
                "the block is empty or too large");
  checkArgument(launch.threads ==
                    kernel.requiredThreads.value_or(launch.threads),
                "the block differs from .reqntid");
  checkArgument(threads <= volume(kernel.maxThreads.value_or(launch.threads)),
                "the block exceeds .maxntid");
  checkArgument(
      kernel.maxDynamicSharedBytes
          ? launch.dynamicSharedBytes <= *kernel.maxDynamicSharedBytes
          : launch.dynamicSharedBytes + kernel.staticSharedBytes <=
                defaultSharedBytes,
      "the launch asks for more shared memory than the kernel allows");
  Dim3 cluster = launch.clusterSize;
  if (!volume(cluster) || volume(cluster) > maxPortableClusterSize ||
      cluster != kernel.clusterSize.value_or(cluster) || x % cluster[0] ||
      y % cluster[1] || z % cluster[2])
    fail(CUDA_ERROR_INVALID_CLUSTER_SIZE,
         "the grid is not made of valid clusters");
}

/// Only ptxas knows the registers, so no more than .minnctapersm is certain.
static unsigned countResidentClusters(const Device &device,
                                      const Launch &launch) {
  unsigned sharedBytes = SharedMemory::base + launch.kernel->staticSharedBytes +
                         launch.dynamicSharedBytes;
  unsigned blocksPerSm =
      std::min(launch.kernel->minBlocksPerSm,
               (SharedMemory::base + device.getMaxSharedBytes()) / sharedBytes);
  return std::max<uint64_t>(
      device.multiprocessors * blocksPerSm / volume(launch.clusterSize), 1);
}

static void run(Device &device, Queue &queue, const Launch &launch) try {
  uint32_t number = ++device.launches;
  queue.oldestRunning = runGrid(
      launch, {number, launch.isDependent ? queue.oldestRunning : number},
      device.memory, device.seed);
} catch (const Fault &fault) {
  device.stickyError = fault.code;
  throw;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **arguments, void **extra) {
  return callInContext([&](Device &device) {
    std::shared_ptr<Kernel> kernel = getKernel(device, function);
    checkArgument(!extra && (arguments || kernel->parameters.empty()),
                  "the arguments must come as an array of pointers");
    Launch launch{kernel,
                  {config->gridDimX, config->gridDimY, config->gridDimZ},
                  {config->blockDimX, config->blockDimY, config->blockDimZ},
                  kernel->clusterSize.value_or(Dim3{1, 1, 1}),
                  config->sharedMemBytes,
                  std::vector<uint8_t>(kernel->parameterBytes, poison)};
    for (const CUlaunchAttribute &attribute :
         llvm::ArrayRef(config->attrs, config->numAttrs))
      applyAttribute(device, attribute, launch);
    checkShape(launch);
    launch.residentClusters = countResidentClusters(device, launch);
    for (auto [i, parameter] : llvm::enumerate(kernel->parameters))
      std::memcpy(&launch.parameters[parameter.offset], arguments[i],
                  parameter.size);
    device.enqueue(config->hStream, [&device, launch](Queue &queue) {
      run(device, queue, launch);
    });
  });
}
