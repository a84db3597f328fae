//===- Types.h - The types that entry points take -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_TYPES_H
#define GLU_TENSOR_TYPES_H

#include "glu-c/Abi.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

namespace mlir::glu {

/// On an argument: its name in files of weights and in C headers.
inline constexpr StringLiteral kArgumentNameAttr = "glu.name";

/// The bytes from one element to the next: 1 for i1, 8 for index.
inline int64_t getElementBytes(Type elementType) {
  return llvm::PowerOf2Ceil(DataLayout().getTypeSize(elementType));
}

/// Whether a `GluTensor` can stand for a value of `type`.
inline bool fitsEntryPoint(Type type) {
  if (auto shaped = dyn_cast<ShapedType>(type)) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    auto memref = dyn_cast<MemRefType>(type);
    bool isDense =
        (tensor && !tensor.getEncoding()) ||
        (memref && memref.getLayout().isIdentity() && !memref.getMemorySpace());
    if (!isDense || shaped.getRank() > GLU_MAX_RANK)
      return false;
    type = shaped.getElementType();
  }
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return isa<IndexType, Float64Type, Float32Type, Float16Type, BFloat16Type>(
      type);
}

/// Those types, for messages.
inline std::string describeEntryPointTypes() {
  return "scalars and dense tensors, up to rank " +
         std::to_string(GLU_MAX_RANK) +
         ", of f64, f32, f16, bf16, index, i1, i8, i16, i32 and i64";
}

} // namespace mlir::glu

#endif // GLU_TENSOR_TYPES_H
