//===- Matrix.cpp - ldmatrix, stmatrix and mma ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tile.h"

#include <cstring>

// In an 8 x 8 fragment, lane l holds row l / 4, at the columns 2 * (l % 4) and
// 2 * (l % 4) + 1.

namespace mlir::glu::standin {

void multiplyTile(Warp &w, const TileA &a, const TileB &b, const Row *c,
                  const Row *d) {
  for (unsigned row = 0; row < tileRows; ++row) {
    float sums[tileColumns] = {};
    for (unsigned k = 0; k < tileDepth; ++k)
      for (unsigned column = 0; column < tileColumns; ++column)
        sums[column] += a[row][k] * b[k][column];
    for (unsigned column = 0; column < tileColumns; ++column) {
      unsigned element = row / 8 * 2 + column % 2;
      unsigned lane = row % 8 * 4 + column / 2;
      float old = llvm::bit_cast<float>(uint32_t(w[c[element]][lane]));
      w[d[element]][lane] = llvm::bit_cast<uint32_t>(old + sums[column]);
    }
  }
}

Type takeFactorType(Statement &s) {
  llvm::StringRef name = s.take("f16") ? "f16" : "bf16";
  if (name == "bf16")
    s.expect({name});
  s.expect({name});
  return *Type::parse(name);
}

static Action decodeMma(Statement &s) {
  s.expect({"m16n8k16", "row", "col", "f32", "f32"});
  return [type = takeFactorType(s), d = s.rows(0, 4), a = s.rows(1, 4),
          b = s.rows(2, 2), c = s.rows(3, 4)](Warp &w, Mask lanes) {
    requireWholeWarp(lanes);
    TileA left;
    TileB right;
    for (unsigned l = 0; l < warpSize; ++l)
      for (unsigned half = 0; half < 2; ++half) {
        unsigned outer = l / 4, k = l % 4 * 2 + half;
        for (unsigned i = 0; i < 4; ++i)
          left[outer + i % 2 * 8][k + i / 2 * 8] =
              type.decodeHalf(w[a[i]][l] >> 16 * half);
        for (unsigned i = 0; i < 2; ++i)
          right[k + i * 8][outer] = type.decodeHalf(w[b[i]][l] >> 16 * half);
      }
    multiplyTile(w, left, right, c.data(), d.data());
  };
}

static Action decodeMatrixMove(Statement &s, bool stores) {
  s.expect({"m8n8", "b16"});
  unsigned count = s.take("x4") ? 4 : s.take("x2") ? 2 : 1;
  s.take("x1");
  return [=, transposes = s.take("trans"), space = s.takeSpace(),
          address = s.operand(stores ? 0 : 1),
          fragments = s.rows(stores ? 1 : 0, count)](Warp &w, Mask lanes) {
    requireWholeWarp(lanes);
    // Lane 8 * i + r gives the address of row r of matrix i.
    uint8_t *rows[warpSize];
    w.forEach(llvm::maskTrailingOnes<Mask>(8 * count), [&](unsigned l) {
      Location location = w.resolve(space, address, l);
      if (location.block != &w.block)
        undefined("a matrix must be in the block's own shared memory");
      rows[l] = w.access(location, 16, stores);
    });
    for (auto [i, fragment] : llvm::enumerate(fragments))
      for (unsigned l = 0; l < warpSize; ++l)
        for (unsigned half = 0; half < 2; ++half) {
          unsigned row = l / 4, column = l % 4 * 2 + half;
          if (transposes)
            std::swap(row, column);
          uint8_t *inMemory = rows[8 * i + row] + 2 * column;
          uint8_t *held =
              reinterpret_cast<uint8_t *>(&w[fragment][l]) + 2 * half;
          std::memcpy(stores ? inMemory : held, stores ? held : inMemory, 2);
        }
  };
}

Action decodeMatrix(Statement &s) {
  if (s.name != "mma" && s.name != "ldmatrix" && s.name != "stmatrix")
    return nullptr;
  s.expect({"sync", "aligned"});
  s.converge();
  s.requireTarget(s.name == "stmatrix" ? 90 : 80);
  return s.name == "mma" ? decodeMma(s)
                         : decodeMatrixMove(s, s.name == "stmatrix");
}

} // namespace mlir::glu::standin
