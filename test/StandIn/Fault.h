//===- Fault.h - Errors that become driver results ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_FAULT_H
#define GLU_TEST_STANDIN_FAULT_H

#include "llvm/Support/FormatVariadic.h"

// The driver's functions are all that the library exports.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <string>

namespace mlir::glu::standin {

/// Thrown from any depth, and caught where the driver returns to its caller.
struct Fault {
  CUresult code;
  std::string cause;
};

template <typename... Values>
[[noreturn]] void fail(CUresult code, const char *format, Values &&...values) {
  throw Fault{code, llvm::formatv(format, values...).str()};
}

/// The PTX is malformed, or uses something that is not modelled.
template <typename... Values>
[[noreturn]] void reject(const char *format, Values &&...values) {
  fail(CUDA_ERROR_INVALID_PTX, format, values...);
}

/// The kernel did something that the PTX ISA leaves undefined.
template <typename... Values>
[[noreturn]] void undefined(const char *format, Values &&...values) {
  fail(CUDA_ERROR_LAUNCH_FAILED, format, values...);
}

inline void checkArgument(bool holds, const char *requirement) {
  if (!holds)
    fail(CUDA_ERROR_INVALID_VALUE, "{0}", requirement);
}

inline void checkAlignment(uint64_t address, uint64_t alignment) {
  if (address & (alignment - 1))
    fail(CUDA_ERROR_MISALIGNED_ADDRESS,
         "address {0:x} is not aligned to {1} bytes", address, alignment);
}

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_FAULT_H
