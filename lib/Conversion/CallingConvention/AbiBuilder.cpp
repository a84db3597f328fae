//===- AbiBuilder.cpp - Access to the structs of the C interface ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AbiBuilder.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::glu;

static_assert(sizeof(void *) == sizeof(int64_t));

Type AbiBuilder::getPointerType() {
  return LLVM::LLVMPointerType::get(getContext());
}

Value AbiBuilder::cast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(*this, type, value).getResult(0);
}

Value AbiBuilder::offset(Value pointer, Index bytes) {
  return LLVM::GEPOp::create(*this, getPointerType(), getI8Type(), pointer,
                             ValueRange(cast(value(bytes), getI64Type())));
}

Value AbiBuilder::load(Value pointer, Index bytes, Type type) {
  return cast(
      LLVM::LoadOp::create(*this, convert(type), offset(pointer, bytes)), type);
}

void AbiBuilder::store(Value value, Value pointer, Index bytes) {
  Value address = offset(pointer, bytes);
  LLVM::StoreOp::create(*this, cast(value, convert(value.getType())), address);
}

Index AbiBuilder::loadIndex(Value pointer, Index bytes) {
  return index(load(pointer, bytes, getIndexType()));
}

Value AbiBuilder::loadPointer(Value pointer, Index bytes) {
  return load(pointer, bytes, getPointerType());
}

Index AbiBuilder::getAddress(Value pointer) {
  return index(cast(LLVM::PtrToIntOp::create(*this, getI64Type(), pointer),
                    getIndexType()));
}

Value AbiBuilder::allocateBytes(int64_t bytes) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(
      &getBlock()->getParent()->getParentOfType<func::FuncOp>().front());
  Value words =
      arith::ConstantIntOp::create(*this, llvm::divideCeil(bytes, 8), 64);
  return LLVM::AllocaOp::create(*this, getPointerType(), getI64Type(), words);
}

Value AbiBuilder::wrap(MemRefType type, Value data, ArrayRef<Index> sizes) {
  SmallVector<Value> fields{data, data};
  SmallVector<Index> indices{/*offset=*/0};
  llvm::append_range(indices, sizes);
  llvm::append_range(indices, getDenseStrides(sizes));
  for (Index field : indices)
    fields.push_back(cast(value(field), getI64Type()));
  return cast(MemRefDescriptor::pack(*this, getLoc(), types, type, fields),
              type);
}

LLVM::GlobalOp glu::addString(SymbolTable &symbols, const Twine &name,
                              StringRef text) {
  ImplicitLocOpBuilder b(symbols.getOp()->getLoc(),
                         symbols.getOp()->getContext());
  auto global = LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), text.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Private, name.str(),
      b.getStringAttr(text.str() + '\0'));
  symbols.insert(global);
  return global;
}
