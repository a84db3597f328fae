//===- bad-kernels.cpp - Ways for a kernel of a bundle to go wrong --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu-c/Abi.h"

#include <cstdlib>
#include <unistd.h>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" GluEntry glu_default;
extern "C" GluQuery glu_default_query;

#define KERNEL(NAME)                                                           \
  extern "C" GluStatus glu_##NAME##_query(GluContext *context,                 \
                                          const GluTensor *arguments,          \
                                          GluTensor *results, int64_t *size) { \
    return glu_default_query(context, arguments, results, size);               \
  }                                                                            \
  extern "C" GluStatus glu_##NAME(GluContext *context,                         \
                                  const GluTensor *arguments,                  \
                                  const GluTensor *results)

KERNEL(swaps) {
  GluTensor swapped[] = {arguments[0], arguments[2], arguments[1],
                         arguments[3]};
  return glu_default(context, swapped, results);
}

KERNEL(idles) { return GLU_SUCCESS; }

KERNEL(wavers) {
  static int calls = 0;
  return (calls++ % 2 ? glu_swaps : glu_default)(context, arguments, results);
}

KERNEL(overruns) {
  GluTensor shifted = *results;
  shifted.data = static_cast<char *>(shifted.data) + 16;
  return glu_default(context, arguments, &shifted);
}

KERNEL(dies) { std::_Exit(1); }

KERNEL(hangs) {
  while (true)
    pause();
}
// NOLINTEND(readability-identifier-naming)
