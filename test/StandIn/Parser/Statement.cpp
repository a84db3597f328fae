//===- Statement.cpp - An instruction as it is written --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Statement.h"

#include "llvm/ADT/STLExtras.h"

using llvm::ArrayRef;
using llvm::StringRef;

namespace mlir::glu::standin {

bool Statement::take(StringRef modifier) {
  auto *found = llvm::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

StringRef Statement::takeAny(ArrayRef<StringRef> choices) {
  for (StringRef choice : choices)
    if (take(choice))
      return choice;
  return {};
}

void Statement::expect(ArrayRef<StringRef> required) {
  for (StringRef modifier : required)
    if (!take(modifier))
      reject("{0} is modelled only with .{1}", name, modifier);
}

Type Statement::takeType() {
  for (StringRef modifier : modifiers)
    if (std::optional<Type> type = Type::parse(modifier)) {
      take(modifier);
      return *type;
    }
  reject("{0} has no type that is modelled", name);
}

Space Statement::takeSpace() {
  static const std::pair<StringRef, Space> spaces[] = {
      {"global", Space::Global},
      {"const", Space::Global},
      {"shared", Space::Shared},
      {"shared::cta", Space::Shared},
      {"shared::cluster", Space::SharedCluster},
      {"local", Space::Local},
      {"param", Space::Param},
      {"param::entry", Space::Param}};
  for (StringRef modifier : modifiers)
    for (auto [spelling, space] : spaces)
      if (modifier == spelling && take(spelling))
        return space;
  return Space::Generic;
}

llvm::RoundingMode Statement::takeRounding() {
  if (take("rz"))
    return llvm::RoundingMode::TowardZero;
  if (take("rm"))
    return llvm::RoundingMode::TowardNegative;
  if (take("rp"))
    return llvm::RoundingMode::TowardPositive;
  take("rn");
  return llvm::RoundingMode::NearestTiesToEven;
}

void Statement::takeCacheHints() {
  takeAny({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  if (take("L2::cache_hint"))
    operands.pop_back();
  llvm::erase_if(modifiers, [](StringRef modifier) {
    return modifier.starts_with("L1::") || modifier.starts_with("L2::");
  });
}

void Statement::takeScope() { takeAny({"cta", "cluster", "gpu", "gl", "sys"}); }

void Statement::requireTarget(unsigned oldest) const {
  if (target < oldest)
    reject("this form of {0} needs sm_{1}", name, oldest);
}

void Statement::requireSm90a() const {
  if (target != 90 || !targetIsSpecific)
    reject("{0} needs sm_90a", name);
}

const Operand &Statement::operand(unsigned index) const {
  if (index >= operands.size())
    reject("{0} has too few operands", name);
  return operands[index];
}

llvm::SmallVector<Row, 4> Statement::rows(unsigned index,
                                          unsigned count) const {
  if (operand(index).rows.size() != count)
    reject("operand {0} of {1} must have {2} elements", index, name, count);
  return operand(index).rows;
}

int64_t Statement::constant(unsigned index) const {
  if (!operand(index).isConstant)
    reject("operand {0} of {1} must be a constant", index, name);
  return operand(index).offset;
}

static Action decodeAction(Statement &s) {
  for (auto decoder : {decodeMove, decodeMemory, decodeConversion, decodeCopy,
                       decodeBarrier, decodeMBarrier, decodeMatrix,
                       decodeWarpgroup, decodeCall, decodeFloat, decodeInteger})
    if (Action action = decoder(s))
      return action;
  reject("unknown instruction {0}", s.name);
}

void decode(Statement &s) {
  if (s.name == "bra") {
    s.take("uni");
    s.instruction.flow = Instruction::Branch;
    s.instruction.label = s.constant(0);
  } else if (s.name == "ret" || s.name == "exit") {
    s.instruction.flow = Instruction::Exit;
  } else if (s.name == "trap") {
    s.instruction.action = [](Warp &, Mask) { undefined("trap"); };
  } else {
    s.instruction.action = decodeAction(s);
  }
  if (!s.modifiers.empty())
    reject("unknown modifier .{0} of {1}", s.modifiers.front(), s.name);
}

} // namespace mlir::glu::standin
