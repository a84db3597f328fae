//===- CudaDevice.h - A GPU for tools that bring none ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_RUNTIME_CUDADEVICE_H
#define GLU_RUNTIME_CUDADEVICE_H

#include <cstdint>
#include <functional>
#include <memory>

namespace mlir::glu {

/// The first GPU, with its primary context current on the thread that opened
/// it. Each function returns null, or the reason why it failed.
class CudaDevice : public std::enable_shared_from_this<CudaDevice> {
public:
  /// An address on the device, which is freed with its last copy.
  using Memory = std::shared_ptr<void>;

  [[nodiscard]] static const char *open(std::shared_ptr<CudaDevice> &opened);
  ~CudaDevice();

  [[nodiscard]] const char *allocate(size_t bytes, Memory &memory);
  [[nodiscard]] const char *upload(const void *from, void *to, size_t bytes);
  [[nodiscard]] const char *download(const void *from, void *to, size_t bytes);

  /// Waits for what `launch` puts on the default stream, and gives the time
  /// that the GPU took for it.
  [[nodiscard]] const char *run(const std::function<const char *()> &launch,
                                float &milliseconds);

private:
  explicit CudaDevice(int device) : device(device) {}

  int device;
  void *start = nullptr, *end = nullptr;
};

} // namespace mlir::glu

#endif // GLU_RUNTIME_CUDADEVICE_H
