//===- Statement.h - An instruction as it is written ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_PARSER_STATEMENT_H
#define GLU_TEST_STANDIN_PARSER_STATEMENT_H

#include "Fault.h"
#include "Program.h"
#include "Type.h"

#include "llvm/ADT/ArrayRef.h"

namespace mlir::glu::standin {

enum class Space { Generic, Global, Shared, SharedCluster, Local, Param };

struct Operand {
  /// One row; or those of `{a, b}`, `a|b` or `[a, {b, c}]`.
  llvm::SmallVector<Row, 4> rows;
  /// What an address adds to its first row, or the value of a constant.
  int64_t offset = 0;
  bool isConstant = false, isNegated = false, isPredicate = false;
};

/// A decoder takes the modifiers that it models. Any that remain are an error.
struct Statement {
  llvm::StringRef name;
  llvm::SmallVector<llvm::StringRef> modifiers;
  llvm::SmallVector<Operand> operands;
  Instruction instruction;
  /// The module's target: 90 for both sm_90 and sm_90a.
  unsigned target = 0;
  bool targetIsSpecific = false;

  bool take(llvm::StringRef modifier);
  /// The one of `choices` that was there, or the empty string.
  llvm::StringRef takeAny(llvm::ArrayRef<llvm::StringRef> choices);
  void expect(llvm::ArrayRef<llvm::StringRef> required);
  Type takeType();
  Space takeSpace();
  /// Takes .rn, .rz, .rm or .rp; the first is the default.
  llvm::RoundingMode takeRounding();
  void takeCacheHints();
  void takeScope();
  void requireTarget(unsigned oldest) const;
  void requireSm90a() const;

  const Operand &operand(unsigned index) const;
  Row row(unsigned index) const { return operand(index).rows.front(); }
  Row rowOr(unsigned index, Row absent) const {
    return index < operands.size() ? row(index) : absent;
  }
  /// An operand that must be a list of `count` rows.
  llvm::SmallVector<Row, 4> rows(unsigned index, unsigned count) const;
  int64_t constant(unsigned index) const;

  /// Makes every lane of the warp that has not exited execute this together.
  void converge() { instruction.members = onesRow; }
};

// Each decoder returns no action for an instruction of another family.
Action decodeBarrier(Statement &s);
Action decodeCall(Statement &s);
Action decodeConversion(Statement &s);
Action decodeCopy(Statement &s);
Action decodeFloat(Statement &s);
Action decodeInteger(Statement &s);
Action decodeMatrix(Statement &s);
Action decodeMBarrier(Statement &s);
Action decodeMemory(Statement &s);
Action decodeMove(Statement &s);
Action decodeWarpgroup(Statement &s);

/// Completes `s.instruction`.
void decode(Statement &s);

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_PARSER_STATEMENT_H
