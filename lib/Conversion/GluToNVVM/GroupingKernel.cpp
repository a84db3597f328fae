//===- GroupingKernel.cpp - The first kernel of a mixture -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GroupingKernel.h"

#include "../Common/Number.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::glu;
using Values = GpuBuilder::Values;

constexpr int64_t kWarps = 16, kThreads = kWarps * kWarpThreads;

/// The counters in shared memory: the choices of as many earlier experts as
/// there are threads; each warp's choices of the block's expert; and the rows,
/// and the slabs of each height, of all earlier experts.
constexpr int64_t kWarpChoices = kThreads, kEarlierRows = kWarpChoices + kWarps,
                  kEarlierSlabs = kEarlierRows + 1;

static int64_t countCounters(const Grouping &grouping) {
  return kEarlierSlabs + grouping.heights.size();
}

namespace {
class GroupingKernel {
public:
  GroupingKernel(GpuBuilder &b, const Grouping &grouping)
      : b(b), grouping(grouping), expert(b.block()), thread(b.thread()),
        warp(b.warp()) {}

  void emit();

private:
  Value getCounter(Index number) { return b.shared(number * sizeof(int32_t)); }
  Index read(Index counter) {
    return b.fromI32(b.load(getCounter(counter), b.getI32Type()));
  }
  void add(Index counter, Index amount) {
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, getCounter(counter),
                              b.i32(amount), LLVM::AtomicOrdering::monotonic,
                              "block");
  }
  /// The number of experts stands for every index out of range.
  Index loadExpert(Index choice);

  /// Takes a choice, its expert, and what it returned for the last.
  using Visitor = function_ref<Index(Index, Index, Index)>;
  void visitWarpChoices(Index initial, Visitor visit);

  void check(Index choice);
  void count();
  void listSlabs(Interval rows);
  void assignRows(Index firstRow);

  GpuBuilder &b;
  const Grouping &grouping;
  Index expert, thread, warp;
};
} // namespace

Index GroupingKernel::loadExpert(Index choice) {
  Value index = b.value(b.loadIndex(grouping.indices.at(choice, 0)));
  return b.index(
      b.createOrFold<arith::MinUIOp>(index, b.value(grouping.experts)));
}

/// Warps take runs of choices in order, and lanes take neighbours. All lanes
/// stay together; past the last choice they get no expert.
void GroupingKernel::visitWarpChoices(Index initial, Visitor visit) {
  // A batch's loads overlap.
  constexpr int64_t kBatch = 4 * kWarpThreads;
  Interval batches =
      Interval{0, ceilDiv(grouping.choices, kBatch)}.split(warp, kWarps);
  b.rolledLoop(
      batches, 1, b.value(initial), [&](Index batch, ValueRange carried) {
        Index first = batch * kBatch;
        first = first + b.lane();
        SmallVector<std::pair<Index, Index>> loaded;
        for (int64_t offset = 0; offset < kBatch; offset += kWarpThreads) {
          Index choice = first + offset;
          Index chosen = loadExpert(min(choice, grouping.choices - 1));
          loaded.emplace_back(choice, b.select(b.less(choice, grouping.choices),
                                               chosen, grouping.experts));
        }
        Index state = b.index(carried[0]);
        for (auto [choice, chosen] : loaded)
          state = visit(choice, chosen, state);
        return Values{b.value(state)};
      });
}

void GroupingKernel::check(Index choice) {
  b.when(b.equal(loadExpert(choice), grouping.experts), [&] {
    b.store(b.i32(Grouping::kNoRow), grouping.getRowOf(choice));
    Value isNone =
        b.equal(b.loadIndex(grouping.indices.at(choice, 0)), grouping.experts);
    Number weight(b, b.toF32(b.load(grouping.weights.at(choice, 0))));
    cf::AssertOp::create(b, b.both(isNone, weight == 0), kBadExpertMessage);
  });
}

/// Sums of integers do not depend on the order of the atomics.
void GroupingKernel::count() {
  b.when(b.less(thread, countCounters(grouping) - kWarpChoices),
         [&] { b.store(b.i32(0), getCounter(thread + kWarpChoices)); });
  b.rolledLoop({0, expert + 1}, kThreads, [&](Index first) {
    b.store(b.i32(0), getCounter(thread));
    b.syncBlock();
    Index end = min(first + kThreads, expert + 1);
    visitWarpChoices(0, [&](Index, Index chosen, Index unused) {
      Value isCounted = b.lessOrEqual(first, chosen);
      b.when(b.both(isCounted, b.less(chosen, end)), [&] {
        Index own = warp + kWarpChoices, earlier = chosen - first;
        add(b.select(b.equal(chosen, expert), own, earlier), 1);
      });
      return unused;
    });
    b.syncBlock();
    Index rows = read(thread);
    b.when(b.less(0, rows), [&] {
      add(kEarlierRows, roundUp(rows, Grouping::kAlignment));
      for (auto [table, height] : llvm::enumerate(grouping.heights))
        add(kEarlierSlabs + table, ceilDiv(rows, height));
    });
  });
  b.syncBlock();
}

void GroupingKernel::listSlabs(Interval rows) {
  for (size_t table : llvm::seq(grouping.heights.size())) {
    int64_t height = grouping.heights[table];
    Index earlier = read(kEarlierSlabs + table),
          slabs = ceilDiv(rows.size(), height);
    b.rolledLoop({thread, slabs}, kThreads, [&](Index slab) {
      Index firstRow = rows.begin + slab * height;
      grouping.storeSlab(b, height, earlier + slab,
                         {expert, {firstRow, rows.end}});
    });
    Value isLast = b.equal(expert + 1, grouping.experts);
    b.when(b.both(isLast, b.equal(thread, 0)), [&] {
      Value count = b.i32(earlier + slabs);
      b.store(count, grouping.getSlabCount(height));
    });
  }
}

void GroupingKernel::assignRows(Index firstRow) {
  visitWarpChoices(firstRow, [&](Index choice, Index chosen, Index nextRow) {
    Value isOwn = b.equal(chosen, expert);
    auto [rank, count] = b.rankLanes(isOwn);
    b.when(isOwn, [&, row = nextRow + rank] {
      Value rowWord = b.i32(row), choiceWord = b.i32(choice);
      b.store(rowWord, grouping.getRowOf(choice));
      b.store(choiceWord, grouping.getChoiceOf(row));
    });
    return nextRow + count;
  });
}

void GroupingKernel::emit() {
  b.forEachInGrid(grouping.choices, kThreads,
                  [&](Index choice) { check(choice); });
  b.when(b.less(expert, grouping.experts), [&] {
    count();
    Index firstRow = read(kEarlierRows);
    Index end = firstRow, warpRow = firstRow;
    for (int64_t other : llvm::seq(kWarps)) {
      end = end + read(kWarpChoices + other);
      warpRow = b.select(b.less(other, warp), end, warpRow);
    }
    listSlabs({firstRow, end});
    b.when(b.less(0, read(warp + kWarpChoices)), [&] { assignRows(warpRow); });
  });
}

void glu::launchGroupingKernel(GpuBuilder &b, KernelModule &kernels,
                               const Grouping &grouping) {
  // Even without experts, the indices are checked.
  Launch launch{"group", max(grouping.experts, 1), kThreads,
                countCounters(grouping) * int64_t(sizeof(int32_t))};
  kernels.launch(b, launch, [&] {
    kernels.awaitEarlierKernels(b);
    GroupingKernel(b, grouping).emit();
  });
}
