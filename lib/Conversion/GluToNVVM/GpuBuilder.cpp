//===- GpuBuilder.cpp - Threads and memory for GPU emitters ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GpuBuilder.h"

#include "../Common/Number.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::glu;

constexpr int64_t kAllLanes = -1;

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

Value GpuBuilder::i32(Index index) {
  return createOrFold<arith::IndexCastOp>(getI32Type(), value(index));
}

Index GpuBuilder::fromI32(Value value) {
  return index(
      arith::IndexCastUIOp::create(*this, getIndexType(), value).getOut());
}

Index GpuBuilder::thread() {
  return fromI32(NVVM::ThreadIdXOp::create(*this, getI32Type()));
}

Index GpuBuilder::block() {
  return fromI32(NVVM::BlockIdXOp::create(*this, getI32Type()));
}

Index GpuBuilder::blocks() {
  return fromI32(NVVM::GridDimXOp::create(*this, getI32Type()));
}

Index GpuBuilder::warp() {
  return fromI32(readLane(i32(thread() / kWarpThreads), 0));
}

Value GpuBuilder::readLane(Value value, Index lane) {
  Value members = i32(kAllLanes), source = i32(lane),
        lastLane = i32(kWarpThreads - 1);
  return NVVM::ShflOp::create(*this, value.getType(), members, value, source,
                              lastLane, NVVM::ShflKind::idx, UnitAttr());
}

std::pair<Index, Index> GpuBuilder::rankLanes(Value holds) {
  Number lanes(*this,
               NVVM::VoteSyncOp::create(*this, getI32Type(), i32(kAllLanes),
                                        holds, NVVM::VoteSyncKind::ballot));
  Number earlier = lanes & ((lanes.like(1) << Number(*this, i32(lane()))) - 1);
  return {fromI32(earlier.apply<LLVM::CtPopOp>()),
          fromI32(lanes.apply<LLVM::CtPopOp>())};
}

Value GpuBuilder::electLane() {
  return NVVM::ElectSyncOp::create(*this, getI1Type(), /*membermask=*/Value());
}

void GpuBuilder::syncBlock() { NVVM::BarrierOp::create(*this); }

void GpuBuilder::syncWarp() { NVVM::SyncWarpOp::create(*this, i32(kAllLanes)); }

void GpuBuilder::fenceForTma() {
  NVVM::FenceProxyOp::create(
      *this, NVVM::ProxyKind::async_shared,
      getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value GpuBuilder::shared(Index bytes) {
  auto type = getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  Value base = LLVM::AddressOfOp::create(*this, type, kSharedMemorySymbol);
  Value offset = createOrFold<arith::IndexCastOp>(getI64Type(), value(bytes));
  return LLVM::GEPOp::create(*this, type, getI8Type(), base,
                             ValueRange(offset));
}

Index GpuBuilder::getAddress(Pointer pointer) {
  Index base = index(
      memref::ExtractAlignedPointerAsIndexOp::create(*this, pointer.buffer)
          .getResult());
  return base + pointer.offset * getBytes(pointer.getElementType());
}

Value GpuBuilder::global(Pointer pointer) {
  auto type = getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  Value base = LLVM::IntToPtrOp::create(
      *this, type,
      arith::IndexCastOp::create(*this, getI64Type(),
                                 value(getAddress({pointer.buffer, 0})))
          .getOut());
  Value offset =
      createOrFold<arith::IndexCastOp>(getI64Type(), value(pointer.offset));
  return LLVM::GEPOp::create(*this, type, pointer.getElementType(), base,
                             ValueRange(offset));
}

Value GpuBuilder::isAligned(Pointer pointer, int64_t bytes) {
  return equal(getAddress(pointer) % bytes, 0);
}

Value GpuBuilder::load(Value address, Type type) {
  return LLVM::LoadOp::create(*this, type, address);
}

void GpuBuilder::store(Value value, Value address) {
  LLVM::StoreOp::create(*this, value, address);
}

Index GpuBuilder::loadIndex(Pointer from) { return toIndex(load(from)); }

Value GpuBuilder::toF32(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  Type type = vector ? Type(vector.clone(getF32Type())) : getF32Type();
  return value.getType() == type ? value
                                 : arith::ExtFOp::create(*this, type, value);
}

Value GpuBuilder::toVector(ValueRange elements) {
  Value vector = LLVM::PoisonOp::create(
      *this, VectorType::get(elements.size(), elements.front().getType()));
  for (auto [position, element] : llvm::enumerate(elements))
    vector =
        LLVM::InsertElementOp::create(*this, vector, element, i32(position));
  return vector;
}

Value GpuBuilder::pack(ValueRange values) {
  Value aggregate = LLVM::PoisonOp::create(
      *this, LLVM::LLVMStructType::getLiteral(
                 getContext(), llvm::to_vector(values.getTypes())));
  for (auto [position, value] : llvm::enumerate(values))
    aggregate =
        LLVM::InsertValueOp::create(*this, aggregate, value, int64_t(position));
  return aggregate;
}

GpuBuilder::Values GpuBuilder::unpack(Value aggregate) {
  Values values;
  for (int64_t position : llvm::seq(
           cast<LLVM::LLVMStructType>(aggregate.getType()).getBody().size()))
    values.push_back(LLVM::ExtractValueOp::create(*this, aggregate, position));
  return values;
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

GpuBuilder::Values
GpuBuilder::rolledLoop(Interval range, Index step, ValueRange initial,
                       function_ref<Values(Index, ValueRange)> body) {
  Values results = loop(range, step, initial, body);
  BoolAttr absent;
  auto never = getAttr<LLVM::LoopUnrollAttr>(
      /*disable=*/getBoolAttr(true), IntegerAttr(), absent, absent,
      LLVM::LoopAnnotationAttr(), LLVM::LoopAnnotationAttr(),
      LLVM::LoopAnnotationAttr());
  std::prev(getInsertionPoint())
      ->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       getContext(), {}, {}, {}, never, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}));
  return results;
}

void GpuBuilder::rolledLoop(Interval range, Index step,
                            function_ref<void(Index)> body) {
  rolledLoop(range, step, {}, [&](Index position, ValueRange) {
    body(position);
    return Values();
  });
}

void GpuBuilder::forEachInGrid(Index count, int64_t threads,
                               function_ref<void(Index)> body) {
  Index first = block() * threads;
  first = first + thread();
  rolledLoop({first, count}, blocks() * threads, body);
}
