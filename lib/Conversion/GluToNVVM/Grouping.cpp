//===- Grouping.cpp - The choices of a mixture, sorted by expert ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Grouping.h"

using namespace mlir;
using namespace mlir::glu;

/// A table is the number of its slabs, and then these words for each.
constexpr int64_t kSlabWords = 3;

Grouping::Grouping(GpuBuilder &b, BlockOpInterface op, Index tokens,
                   GpuScheduleAttr schedule) {
  Routing routing = *op.getRouting();
  experts = b.index(
      getDimSize(b, b.getLoc(), op.getProjections()[0].weights[0].value, 0));
  perToken = b.index(routing.getChoices(b, b.getLoc()));
  choices = tokens * perToken;
  indices = Matrix::ofTokens(b, routing.experts);
  weights = Matrix::ofTokens(b, routing.weights);
  for (GpuTilingAttr tiling : schedule.getTilings())
    for (; tiling; tiling = tiling.getFallback())
      if (int64_t height = tiling.getTokens() * tiling.getCluster();
          !llvm::is_contained(heights, height))
        heights.push_back(height);
}

Index Grouping::getMostSlabs(int64_t height) const {
  // At worst, each group's last slab has one row.
  return (choices + min(experts, choices) * (height - 1)) / height;
}

Index Grouping::getTableOffset(int64_t height) const {
  Index offset = choices + getMostRows();
  for (int64_t earlier :
       llvm::make_range(heights.begin(), llvm::find(heights, height)))
    offset = offset + getMostSlabs(earlier) * kSlabWords + 1;
  return offset;
}

Grouping::Slab Grouping::loadSlab(GpuBuilder &b, int64_t height,
                                  Index number) const {
  Pointer words = getSlabCount(height) + 1 + number * kSlabWords;
  return {b.loadIndex(words), {b.loadIndex(words + 1), b.loadIndex(words + 2)}};
}

void Grouping::storeSlab(GpuBuilder &b, int64_t height, Index number,
                         Slab slab) const {
  Pointer words = getSlabCount(height) + 1 + number * kSlabWords;
  for (auto [position, word] :
       llvm::enumerate(std::array{slab.expert, slab.rows.begin, slab.rows.end}))
    b.store(b.i32(word), words + position);
}
