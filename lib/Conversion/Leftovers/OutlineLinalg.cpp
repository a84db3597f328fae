//===- OutlineLinalg.cpp - One function for equal linalg ops --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Common/Outliner.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUOUTLINELINALGPASS
#include "glu/Conversion/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

/// Upstream lowers a strided copy to a call into its runner library.
static void rewriteCopy(memref::CopyOp copy) {
  OpBuilder builder(copy);
  linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                         copy.getTarget());
  copy.erase();
}

static void allowReorderedSums(linalg::LinalgOp op) {
  if (op.getNumReductionLoops() == 0)
    return;
  for (BlockArgument sum : op.getRegionOutputArgs())
    for (Operation *user : sum.getUsers())
      if (auto add = dyn_cast<arith::AddFOp>(user))
        add.setFastmath(add.getFastmath() | arith::FastMathFlags::reassoc);
}

namespace {
struct OutlineLinalgPass final
    : glu::impl::GluOutlineLinalgPassBase<OutlineLinalgPass> {
  void runOnOperation() override {
    getOperation().walk(rewriteCopy);
    SmallVector<linalg::LinalgOp> ops;
    getOperation().walk([&](linalg::LinalgOp op) {
      if (op.hasPureBufferSemantics())
        ops.push_back(op);
    });
    Outliner outliner(getOperation());
    for (linalg::LinalgOp op : ops) {
      allowReorderedSums(op);
      outliner.outline(op, "loops");
    }
  }
};
} // namespace
