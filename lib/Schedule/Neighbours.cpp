//===- Neighbours.cpp - The steps of a search for schedules ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/Geometry.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// A tiling's fields, to be changed one at a time.
struct Choices {
  Form form;
  int64_t tokens, vectors, depth, width, prefetch;
};
} // namespace

static SmallVector<Choices> varyTiling(TilingAttr tiling) {
  Choices base{tiling.getForm(),  tiling.getTokens(), tiling.getVectors(),
               tiling.getDepth(), tiling.getWidth(),  tiling.getPrefetch()};
  SmallVector<Choices> all;
  auto vary = [&](auto Choices::*field, auto value) {
    all.emplace_back(base).*field = value;
  };
  for (Form form : {Form::Outer, Form::Inner, Form::Staged})
    vary(&Choices::form, form);
  for (int64_t prefetch :
       {int64_t(0), base.depth, 2 * base.prefetch, base.prefetch / 2})
    if (base.form != Form::Staged)
      vary(&Choices::prefetch, prefetch);
  for (auto field : {&Choices::depth, &Choices::width}) {
    vary(field, base.*field * 2);
    vary(field, base.*field / 2);
  }
  vary(&Choices::tokens, base.tokens + 2);
  vary(&Choices::tokens, base.tokens - 2);

  // Another shape of register tile, with about as many accumulators.
  for (int64_t vectors : {2 * base.vectors, base.vectors / 2}) {
    vary(&Choices::vectors, vectors);
    all.back().tokens =
        base.tokens * base.vectors / std::max(vectors, base.vectors);
  }
  return all;
}

SmallVector<ScheduleAttr> glu::getNeighbours(ScheduleAttr schedule,
                                             ArrayRef<DotStep> dots) {
  MLIRContext *context = schedule.getContext();
  SmallVector<ScheduleAttr> neighbours;
  auto add = [&](int64_t block, ArrayRef<TilingAttr> tilings) {
    auto neighbour =
        ScheduleAttr::get(context, schedule.getUpTo(), block, tilings);
    if (neighbour != schedule && !llvm::is_contained(neighbours, neighbour))
      neighbours.push_back(neighbour);
  };

  // These keep well within the attributes' own limits.
  constexpr int64_t kMaxTileSide = 16, kMaxSize = 1 << 14;
  for (auto [stage, dot] : llvm::enumerate(dots)) {
    for (auto [form, tokens, vectors, depth, width, prefetch] :
         varyTiling(schedule.getTilings()[stage])) {
      if (std::min({tokens, vectors, depth, width}) < 1 ||
          std::max(tokens, vectors) > kMaxTileSide ||
          std::max({depth, width, prefetch}) > kMaxSize)
        continue;
      int64_t quantum = form == Form::Inner ? dot.lanes : vectors * dot.lanes;
      SmallVector<TilingAttr> tilings(schedule.getTilings());
      tilings[stage] = TilingAttr::get(
          context, form, std::min(tokens, schedule.getBlock()), vectors, depth,
          llvm::alignTo(width, quantum), prefetch);
      add(schedule.getBlock(), tilings);
    }
  }
  if (!schedule.getUpTo())
    for (int64_t block : {schedule.getBlock() / 2, schedule.getBlock() * 2})
      if (block >= 1 && block <= kMaxSize)
        add(block, schedule.getTilings());
  return neighbours;
}
