//===- Convention.h - What the calling convention's passes share ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_CALLINGCONVENTION_CONVENTION_H
#define GLU_LIB_CONVERSION_CALLINGCONVENTION_CONVENTION_H

#include "../Common/KernelBuilder.h"
#include "glu-c/Abi.h"
#include "glu/Tensor/Types.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::glu {

/// On a function whose memory is planned: the symbol of its query function.
inline constexpr StringLiteral kQueryAttr = "glu.query";
/// On such a function: how many of its arguments are results.
inline constexpr StringLiteral kResultCountAttr = "glu.result_count";
/// On a `cf.assert`: the status to return, if not GLU_CHECK_FAILED.
inline constexpr StringLiteral kStatusAttr = "glu.status";

inline void require(KernelBuilder &b, Value condition, GluStatus status,
                    const Twine &message) {
  cf::AssertOp::create(b, condition, message.str())
      ->setAttr(kStatusAttr, b.getI32IntegerAttr(status));
}

/// The strides of a dense row-major buffer.
inline SmallVector<Index> getDenseStrides(ArrayRef<Index> sizes) {
  SmallVector<Index> strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim > 1; --dim)
    strides[dim - 2] = strides[dim - 1] * sizes[dim - 1];
  return strides;
}

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_CALLINGCONVENTION_CONVENTION_H
