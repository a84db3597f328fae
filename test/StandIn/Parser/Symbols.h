//===- Symbols.h - The names in a kernel ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TEST_STANDIN_PARSER_SYMBOLS_H
#define GLU_TEST_STANDIN_PARSER_SYMBOLS_H

#include "Statement.h"

#include <map>

namespace mlir::glu::standin {

struct Variable {
  llvm::StringRef name;
  Type type;
  unsigned alignment = 1;
  /// Zero for the array that stands for dynamic shared memory.
  uint64_t bytes = 0;
};

/// Gives rows to registers, constants and variables when they are first used.
class Symbols {
public:
  explicit Symbols(Kernel &kernel);

  void enterScope() { scopes.emplace_back(); }
  void leaveScope() { scopes.pop_back(); }

  void declareRegister(llvm::StringRef name, Type type);
  /// Declares `prefix<N>`.
  void declareRegisters(llvm::StringRef prefix, Type type);
  void declareLabel(llvm::StringRef name);
  void declareAddress(llvm::StringRef name, uint64_t address);
  void declareParameter(const Variable &variable);
  void declareLocal(const Variable &variable);
  void declareShared(const Variable &variable);

  Operand lookUp(llvm::StringRef name);
  Operand getConstant(uint64_t value);

  /// Pads static shared memory to the alignment of the dynamic part.
  void finish();

private:
  struct Scope {
    llvm::StringMap<Operand> defined;
    llvm::StringMap<Type> registerPrefixes;
    llvm::StringMap<Variable> unplacedShared;
  };

  Operand addRegister(Type type);
  Operand addPreset(SpecialRegister special, uint64_t offset);
  Operand placeShared(const Variable &variable);

  Kernel &kernel;
  std::vector<Scope> scopes;
  std::map<uint64_t, Operand> constants;
  unsigned dynamicSharedAlignment = 1;
};

} // namespace mlir::glu::standin

#endif // GLU_TEST_STANDIN_PARSER_SYMBOLS_H
