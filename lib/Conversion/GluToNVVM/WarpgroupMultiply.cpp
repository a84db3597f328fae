//===- WarpgroupMultiply.cpp - A warpgroup's share of a tile --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "WarpgroupMultiply.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

/// Descriptors count in this many bytes.
constexpr int64_t kDescriptorUnit = 16;

/// To LLVM, `wgmma` gives its results at once, so it would move their uses
/// above the wait. An empty statement with side effects keeps its place
/// instead.
Values WarpgroupMultiply::pin(Value accumulator) {
  Values sums = b.unpack(accumulator);
  for (Value &sum : sums)
    sum = LLVM::InlineAsmOp::create(
              b, sum.getType(), sum, /*asm_string=*/"", /*constraints=*/"=f,0",
              /*has_side_effects=*/true, /*is_align_stack=*/false,
              LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
              /*operand_attrs=*/nullptr)
              .getResult(0);
  return sums;
}

Values WarpgroupMultiply::getZeros(int64_t tokens) {
  // Pinned, so that they are written before the first fence and not after it.
  Values zeros(geometry.getColumns() * kWgmmaTokens / kWarpgroupThreads,
               b.zero(b.getF32Type()));
  Values accumulators(tokens / kWgmmaTokens);
  for (Value &accumulator : accumulators)
    accumulator = b.pack(pin(b.pack(zeros)));
  return accumulators;
}

/// The descriptor of an operand that TMA has laid out at `offset` bytes.
Value WarpgroupMultiply::describe(Index offset, bool isTransposed) {
  // Rows come in groups of eight. In a transposed operand, each 64 columns are
  // a box of their own; otherwise that offset is unused.
  constexpr int64_t kGroupBytes = 8 * kSwizzleBytes;
  int64_t boxBytes = isTransposed ? geometry.tiling.getDepth() * kSwizzleBytes
                                  : kDescriptorUnit;
  constexpr int64_t kSwizzle128 = 1;
  int64_t fields = (kSwizzle128 << 62) | (kGroupBytes / kDescriptorUnit << 32) |
                   (boxBytes / kDescriptorUnit << 16);

  // In a cluster, the high bits of an address tell its block.
  constexpr int64_t kWindowBytes = 1 << 18;
  Value address = LLVM::PtrToIntOp::create(b, b.getI64Type(), b.shared(offset));
  Index start = b.index(
      arith::IndexCastOp::create(b, b.getIndexType(), address).getOut());
  return arith::IndexCastOp::create(
      b, b.getI64Type(),
      b.value(start % kWindowBytes / kDescriptorUnit + fields));
}

Values WarpgroupMultiply::start(Index stage, ValueRange initial) {
  const SharedTile &weights = geometry.matrices.front();
  auto type = weights.elementType.isF16() ? NVVM::WGMMATypes::f16
                                          : NVVM::WGMMATypes::bf16;
  auto shape = b.getAttr<NVVM::MMAShapeAttr>(kWgmmaTokens,
                                             geometry.getColumns(), kMmaDepth);
  Value firstInput =
      describe(stage + firstToken * kSwizzleBytes, /*isTransposed=*/false);
  Value firstWeights = describe(stage + weights.offset, weights.isTransposed);
  auto advance = [&](Value descriptor, int64_t bytes) -> Value {
    return arith::AddIOp::create(
        b, descriptor,
        arith::ConstantIntOp::create(b, bytes / kDescriptorUnit, 64));
  };

  Values accumulators(initial);
  int64_t elementBytes = getBytes(weights.elementType);
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t feature = 0; feature < weights.depth; feature += kMmaDepth) {
    Value right =
        advance(firstWeights, feature * (weights.isTransposed ? kSwizzleBytes
                                                              : elementBytes));
    for (auto [part, accumulator] : llvm::enumerate(accumulators))
      accumulator = NVVM::WgmmaMmaAsyncOp::create(
          b, accumulator.getType(), accumulator,
          advance(firstInput,
                  part * kWgmmaTokens * kSwizzleBytes + feature * elementBytes),
          right, shape, type, type, NVVM::WGMMATypes::f32,
          NVVM::WGMMAScaleOut::one, NVVM::WGMMAScaleIn::one,
          NVVM::WGMMAScaleIn::one, NVVM::MMALayout::row,
          weights.isTransposed ? NVVM::MMALayout::row : NVVM::MMALayout::col,
          /*satfinite=*/nullptr);
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return accumulators;
}

void WarpgroupMultiply::awaitAllButLast() {
  NVVM::WgmmaWaitGroupSyncOp::create(b, 1);
}

Values WarpgroupMultiply::awaitAll(ValueRange accumulators) {
  NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
  Values sums;
  for (Value accumulator : accumulators)
    llvm::append_range(sums, pin(accumulator));
  return sums;
}
