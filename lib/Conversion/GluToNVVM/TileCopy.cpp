//===- TileCopy.cpp - From global to shared memory, by all threads --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileCopy.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::glu;

/// The least that `cp.async` moves.
constexpr int64_t kWordBytes = 4;

Value glu::hasAlignedRows(GpuBuilder &b, const Matrix &matrix, int64_t bytes) {
  Value holds = b.equal(matrix.columns.getStride().value_or(0), 1);
  for (Index stride : matrix.rows.strides)
    holds = b.both(
        holds, b.equal(stride * getBytes(matrix.getElementType()) % bytes, 0));
  return b.both(holds, b.isAligned(matrix.origin, bytes));
}

Value glu::loadOrZero(GpuBuilder &b, const Matrix &matrix, Index row,
                      Index column) {
  using Values = GpuBuilder::Values;
  Value hasRow = b.less(row, matrix.rows.size);
  return b.choose(
      b.both(hasRow, b.less(column, matrix.columns.size)),
      [&] { return Values{b.load(matrix.at(row, column))}; },
      [&] { return Values{b.zero(matrix.getElementType())}; })[0];
}

namespace {
/// One copy, in the rows and columns that it has in memory.
struct Transfer {
  GpuBuilder &b;
  const SharedTile &tile;
  Matrix source;
  Index firstRow, firstColumn, stage;
  int64_t threads;
  ArrayRef<Pointer> gathered;

  /// Takes a piece's address in shared memory, and its place in the source.
  using CopyPiece = function_ref<void(Value, Index, Index)>;

  int64_t getElementBytes() const { return getBytes(tile.elementType); }

  void forEachPiece(int64_t bytes, bool unroll, CopyPiece copy) const;
  Value countBytes(Index row, Index column, int64_t most) const;
  void copyChunks(bool linesAreWhole, bool chunksAreWhole) const;
  void copyWords() const;
  void copyElements() const;
};
} // namespace

void Transfer::forEachPiece(int64_t bytes, bool unroll, CopyPiece copy) const {
  int64_t length = bytes / getElementBytes();
  int64_t perRow = tile.getRowLength() / length;
  int64_t pieces = tile.getRows() * perRow;

  // All counts are powers of two, so a thread's own part of each coordinate
  // stays the same from round to round.
  Index thread = b.thread();
  Index ownRow = thread / perRow, ownColumn = thread % perRow;
  auto copyRound = [&](Index first) {
    Index row = ownRow + first / perRow;
    Index column = (ownColumn + first % perRow) * length;
    Index byte = column * getElementBytes();
    Index inTile =
        tile.padding ? row * tile.getPitch() + byte : locateSwizzled(row, byte);
    Value to = b.shared(stage + tile.offset + inTile);
    row = firstRow + row;
    copy(to, row, firstColumn + column);
  };
  b.when(b.less(pieces < threads ? thread : 0, pieces), [&] {
    if (!unroll)
      return b.rolledLoop({0, pieces}, threads, copyRound);
    for (int64_t first = 0; first < pieces; first += threads)
      copyRound(first);
  });
}

/// How much of a piece the matrix has.
Value Transfer::countBytes(Index row, Index column, int64_t most) const {
  Index leftInRow = max(source.columns.size - column, 0);
  Index bytes = min(leftInRow * getElementBytes(), most);
  return b.i32(b.select(b.less(row, source.rows.size), bytes, 0));
}

/// Skips the lines that the matrix lacks: no result is made of their sums.
void Transfer::copyChunks(bool linesAreWhole, bool chunksAreWhole) const {
  Index lines = tile.isTransposed ? source.columns.size : source.rows.size;
  size_t round = 0;
  forEachPiece(
      kChunkBytes, /*unroll=*/true, [&](Value to, Index row, Index column) {
        Index line = tile.isTransposed ? column : row;
        b.when(b.less(linesAreWhole ? 0 : line, lines), [&] {
          Value from =
              b.global(gathered.empty() ? source.at(row, column)
                                        : gathered[round] +
                                              source.columns.getOffset(column));
          NVVM::CpAsyncOp::create(
              b, to, from, kChunkBytes, NVVM::LoadCacheModifierKind::CG,
              chunksAreWhole ? Value() : countBytes(row, column, kChunkBytes));
        });
        ++round;
      });
}

void Transfer::copyWords() const {
  forEachPiece(kWordBytes, /*unroll=*/false,
               [&](Value to, Index row, Index column) {
                 Value from = b.global(source.at(row, column));
                 NVVM::CpAsyncOp::create(b, to, from, kWordBytes,
                                         NVVM::LoadCacheModifierKind::CA,
                                         countBytes(row, column, kWordBytes));
               });
}

void Transfer::copyElements() const {
  forEachPiece(getElementBytes(), /*unroll=*/false,
               [&](Value to, Index row, Index column) {
                 b.store(loadOrZero(b, source, row, column), to);
               });
}

static bool isMultiple(Index size, int64_t of) {
  return (size % of).getConstant() == 0;
}

TileCopy::TileCopy(GpuBuilder &b, Matrix source, const SharedTile &tile,
                   Index firstLine, int64_t threads)
    : source(std::move(source)), tile(tile), firstLine(firstLine),
      threads(threads) {
  if (!this->source.rows.gather)
    return;
  int64_t perRow = tile.depth * getBytes(tile.elementType) / kChunkBytes;
  for (int64_t first = 0; first < tile.lines * perRow; first += threads)
    gathered.push_back(
        this->source.at(firstLine + (b.thread() + first) / perRow, 0));
}

void TileCopy::startAligned(GpuBuilder &b, Index firstFeature,
                            Index stage) const {
  Transfer{b, tile, source, firstLine, firstFeature, stage, threads, gathered}
      .copyChunks(/*linesAreWhole=*/false,
                  isMultiple(source.columns.size, tile.depth));
}

void TileCopy::start(GpuBuilder &b, Index firstFeature, Index stage) const {
  Transfer transfer{b,     tile,    source,  firstLine, firstFeature,
                    stage, threads, gathered};
  Index lines = source.rows.size, features = source.columns.size;
  int64_t elementBytes = transfer.getElementBytes();

  // Chunks must lie wholly inside the matrix or wholly beside its lines.
  Value inChunks = b.lessOrEqual(
      isMultiple(features, tile.depth) ? 0 : firstFeature + tile.depth,
      features);
  if (tile.isTransposed) {
    transfer.source = source.transposed();
    std::swap(transfer.firstRow, transfer.firstColumn);
    inChunks = b.both(inChunks, b.equal(lines * elementBytes % kChunkBytes, 0));
  }
  inChunks = b.both(inChunks, hasAlignedRows(b, transfer.source, kChunkBytes));

  auto copyInSmallPieces = [&] {
    if (elementBytes == kWordBytes)
      return transfer.copyWords();
    b.when(
        hasAlignedRows(b, transfer.source, kWordBytes),
        [&] { transfer.copyWords(); }, [&] { transfer.copyElements(); });
  };
  b.when(
      inChunks,
      [&] {
        transfer.copyChunks(isMultiple(lines, tile.lines),
                            /*chunksAreWhole=*/true);
      },
      copyInSmallPieces);
}
