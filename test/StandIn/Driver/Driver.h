//===- Driver.h - The state behind the driver's functions -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_DRIVER_DRIVER_H
#define GLU_TEST_STANDIN_DRIVER_DRIVER_H

#include "Fault.h"
#include "Machine/DeviceMemory.h"
#include "Program.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <list>

namespace mlir::glu::standin {

/// The objects of one kind. A handle is the address of its object.
template <typename Object, typename Handle>
class Handles {
public:
  Handle add(Object object) {
    return reinterpret_cast<Handle>(&objects.emplace_back(std::move(object)));
  }
  Object &get(Handle handle) { return *find(handle); }
  void erase(Handle handle) { objects.erase(find(handle)); }

  auto begin() { return objects.begin(); }
  auto end() { return objects.end(); }

private:
  auto find(Handle handle) {
    for (auto object = begin(); object != end(); ++object)
      if (reinterpret_cast<Handle>(&*object) == handle)
        return object;
    fail(CUDA_ERROR_INVALID_HANDLE, "the handle is not a live one");
  }

  std::list<Object> objects;
};

struct Queue;
using Work = std::function<void(Queue &)>;

/// Work that runs in order, and only once the host waits for it.
struct Queue {
  void finish();

  std::vector<Work> pending;
  /// The first launch that a dependent launch could overlap.
  uint32_t oldestRunning = 0;
};

struct Stream {
  /// Blocking streams share the queue of the default stream.
  bool isBlocking;
  Queue queue = {};
  std::optional<std::vector<Work>> capture = {};
  bool captureIsInvalid = false;
};

struct Device {
  /// Reads the environment.
  Device();

  unsigned getMaxSharedBytes() const;

  void enqueue(CUstream stream, Work work);
  /// Waits for the default stream, as a synchronous copy does.
  void finishDefaultStream();
  /// Waits for every stream.
  void finish();
  /// Fails, and spoils the capture, if any stream is capturing.
  void forbidDuringCapture();

  unsigned chip, multiprocessors;
  uint64_t seed;
  DeviceMemory memory;
  unsigned contextUsers = 0;
  uint32_t launches = 0;
  /// The fault of a kernel, which every later call in the context returns.
  CUresult stickyError = CUDA_SUCCESS;
  Queue defaultQueue;
  Handles<Stream, CUstream> streams;
  Handles<std::shared_ptr<Module>, CUlibrary> libraries;
};

/// Runs `body` alone, once the driver is initialised. Prints a fault, and
/// returns its code.
CUresult call(llvm::function_ref<void(Device &)> body);
/// Also requires a current context in which no kernel has faulted.
CUresult callInContext(llvm::function_ref<void(Device &)> body);

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_DRIVER_DRIVER_H
