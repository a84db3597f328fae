//===- Npy.h - NumPy's .npy files -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_NPY_H
#define GLU_TENSOR_NPY_H

#include "glu/Tensor/StoredTensor.h"

namespace mlir::glu {

/// Reads versions 1 to 3 of the format. Two raw bytes (`V2`) are bf16, which is
/// how ml_dtypes saves it.
llvm::Expected<StoredTensor> parseNpy(StringRef contents);

/// NumPy has no bf16, so that is written as float32, which holds it exactly.
/// The element type must have an `Encoding`.
void writeNpy(const HostTensor &tensor, raw_ostream &os);

} // namespace mlir::glu

#endif // GLU_TENSOR_NPY_H
