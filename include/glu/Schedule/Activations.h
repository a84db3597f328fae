//===- Activations.h - The option that rounds activations -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_SCHEDULE_ACTIVATIONS_H
#define GLU_SCHEDULE_ACTIVATIONS_H

#include "llvm/Support/CommandLine.h"

namespace mlir::glu {

/// What the inputs of quantized weights may be rounded to.
enum class Activations { Float, Int8 };

inline llvm::cl::ValuesClass getActivationsValues() {
  return llvm::cl::values(
      clEnumValN(Activations::Float, "float", "Nothing: the program's result"),
      clEnumValN(Activations::Int8, "int8",
                 "8 bits, with a scale for each 32"));
}

} // namespace mlir::glu

#endif // GLU_SCHEDULE_ACTIVATIONS_H
