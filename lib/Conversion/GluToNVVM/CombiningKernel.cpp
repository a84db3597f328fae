//===- CombiningKernel.cpp - The last kernel of a mixture -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CombiningKernel.h"

#include "../Common/Number.h"

using namespace mlir;
using namespace mlir::glu;

void glu::launchCombiningKernel(GpuBuilder &b, KernelModule &kernels,
                                const Grouping &grouping,
                                const Matrix &weighted, const Matrix &output) {
  Index units = output.columns.size;
  kernels.launchForEach(
      b, "combine", output.rows.size * units, [&](Index position) {
        Index token = position / units, unit = position % units;
        Index firstChoice = token * grouping.perToken;
        Number zero(b, b.zero(b.getF32Type()));
        auto addChoice = [&](Index choice, ValueRange sum) {
          // Without a branch, the loads of all choices overlap.
          Index row = b.loadIndex(grouping.getRowOf(firstChoice + choice));
          Number term(b, b.load(weighted.at(max(row, 0), unit)));
          Number isNone(b, b.equal(row, Grouping::kNoRow));
          return GpuBuilder::Values{Number(b, sum[0]) +
                                    select(isNone, zero, term)};
        };
        Number sum(
            b, b.loop({0, grouping.perToken}, 1, Value(zero), addChoice)[0]);
        Type type = output.getElementType();
        Value result = type.isF32() ? sum : sum.to<arith::TruncFOp>(type);
        b.store(result, output.at(token, unit));
      });
}
