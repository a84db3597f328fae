//===- Rows.cpp - Operands with one row for each token --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rows.h"

#include "glu/Dialect/Glu/IR/Quantization.h"

#include <numeric>

using namespace mlir;
using namespace mlir::glu;

void TokenBlock::clearPadding(VectorBuilder &b, Index token) const {
  // Any float weight may be compact, if the depth allows it.
  int64_t step = geometry.dot.block
                     ? kPacketFeatures
                     : std::max(geometry.getStepFeatures(),
                                std::gcd(getDepth(), kCompactFeatures));
  b.when(b.less(0, features % step), [&] {
    b.store(b.zero(VectorType::get(step, origin.getElementType())),
            at(token, features / step * step));
  });
}

void glu::forEachVector(VectorBuilder &b, Interval range, Index columns,
                        int64_t lanes,
                        function_ref<void(Index, std::optional<Index>)> body) {
  bool allFull = (columns % lanes).getConstant() == 0;
  b.loop(range, lanes, [&](Index column) {
    body(column, allFull ? std::nullopt : std::optional(columns - column));
  });
}
