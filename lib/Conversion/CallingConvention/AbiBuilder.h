//===- AbiBuilder.h - Access to the structs of the C interface ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_LIB_CONVERSION_CALLINGCONVENTION_ABIBUILDER_H
#define GLU_LIB_CONVERSION_CALLINGCONVENTION_ABIBUILDER_H

#include "Convention.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::glu {

/// Every field of the structs in Abi.h is a 64-bit integer or pointer, so the
/// host's `offsetof` holds for all targets.
class AbiBuilder : public KernelBuilder {
public:
  explicit AbiBuilder(Operation *before)
      : KernelBuilder(before), types(before->getContext()) {}

  Type getPointerType();
  Type convert(Type type) { return types.convertType(type); }
  /// A cast that disappears once everything is in the LLVM dialect.
  Value cast(Value value, Type type);

  Value offset(Value pointer, Index bytes);
  /// `type` may be any that has an LLVM counterpart.
  Value load(Value pointer, Index bytes, Type type);
  void store(Value value, Value pointer, Index bytes);
  Index loadIndex(Value pointer, Index bytes);
  Value loadPointer(Value pointer, Index bytes);
  Index getAddress(Value pointer);

  /// Stack memory, taken once at the start of the function.
  Value allocateBytes(int64_t bytes);

  /// A dense memref over `data`.
  Value wrap(MemRefType type, Value data, ArrayRef<Index> sizes);

private:
  LLVMTypeConverter types;
};

/// Adds a private global that holds `text` as a C string.
LLVM::GlobalOp addString(SymbolTable &symbols, const Twine &name,
                         StringRef text);

} // namespace mlir::glu

#endif // GLU_LIB_CONVERSION_CALLINGCONVENTION_ABIBUILDER_H
