//===- BF16AsI16.cpp - Move bf16 values as integers -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/AttrTypeSubElements.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUBF16ASI16PASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::LLVM;

/// Whether `op` does the same to an i16 as to a bf16 with the same bits.
static bool onlyMovesBits(Operation *op) {
  return op->hasTrait<OpTrait::IsTerminator>() ||
         isa<BitcastOp, CallOp, ConstantOp, ExtractElementOp, ExtractValueOp,
             FreezeOp, InsertElementOp, InsertValueOp, LoadOp, MaskedLoadOp,
             MaskedStoreOp, PoisonOp, SelectOp, ShuffleVectorOp, StoreOp,
             UndefOp, ZeroOp, masked_gather, masked_scatter>(op);
}

namespace {
struct BF16AsI16Pass final : glu::impl::GluBF16AsI16PassBase<BF16AsI16Pass> {
  void runOnOperation() override {
    AttrTypeReplacer replacer;
    replacer.addReplacement([](BFloat16Type type) {
      return IntegerType::get(type.getContext(), 16);
    });
    auto changes = [&](Value value) {
      return replacer.replace(value.getType()) != value.getType();
    };

    // Ops that compute get casts on both sides, whose inner types then stay.
    DenseSet<Value> kept;
    getOperation().walk([&](Operation *op) {
      if (onlyMovesBits(op))
        return;
      OpBuilder builder(op);
      auto copy = [&](Value value) {
        return BitcastOp::create(builder, op->getLoc(), value.getType(), value);
      };
      for (OpOperand &operand : op->getOpOperands())
        if (changes(operand.get())) {
          operand.set(copy(operand.get()));
          kept.insert(operand.get());
        }
      builder.setInsertionPointAfter(op);
      for (Value result : llvm::make_filter_range(op->getResults(), changes)) {
        BitcastOp outer = copy(result);
        result.replaceAllUsesExcept(outer, outer);
        kept.insert(result);
      }
    });

    auto retype = [&](ValueRange values) {
      for (Value value : values)
        if (!kept.contains(value))
          value.setType(replacer.replace(value.getType()));
    };
    for (auto function : getOperation().getOps<LLVMFuncOp>()) {
      function.setType(replacer.replace(function.getFunctionType()));
      for (Block &block : function) {
        retype(block.getArguments());
        for (Operation &op : block)
          retype(op.getResults());
      }
    }
  }
};
} // namespace
