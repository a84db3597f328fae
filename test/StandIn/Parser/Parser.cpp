//===- Parser.cpp - The grammar of PTX ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lexer.h"
#include "Machine/DeviceMemory.h"
#include "Symbols.h"

#include "llvm/ADT/BitVector.h"

#include <cstring>

using llvm::StringRef;

namespace mlir::glu::standin {
namespace {

/// The only function that a kernel can call.
constexpr llvm::StringLiteral assertFunction = "__assertfail";

class Parser {
public:
  Parser(StringRef ptx, unsigned chip, DeviceMemory &memory)
      : lexer(ptx), chip(chip), memory(memory) {}

  Module parse() {
    try {
      while (!lexer.atEnd())
        parseDirective();
    } catch (const Fault &fault) {
      fail(fault.code, "PTX line {0}: {1}", lexer.line(), fault.cause);
    }
    return std::move(module);
  }

private:
  void parseDirective();
  void parseTarget();
  void parseGlobal();
  void parseDeclaration();
  void parseKernel();
  void parseTuning(Kernel &kernel);
  void parseScope(Kernel &kernel, Symbols &symbols);
  void parseRegisters(Symbols &symbols);
  Instruction parseInstruction(Symbols &symbols);
  Operand parseOperand(Symbols &symbols, Type literalType);
  Variable parseVariable();
  uint64_t parseNumber(Type type = {Type::Unsigned, 64});
  Dim3 parseDim3();

  Lexer lexer;
  unsigned chip;
  DeviceMemory &memory;
  unsigned target = 0;
  bool targetIsSpecific = false;
  std::vector<Variable> sharedVariables;
  Module module;
};

} // namespace

uint64_t Parser::parseNumber(Type type) {
  bool isNegative = lexer.accept("-");
  StringRef text = lexer.next();
  uint64_t value;
  double real;
  if (text.consume_front_insensitive("0f") && !text.getAsInteger(16, value))
    return value;
  if (text.consume_front_insensitive("0d") && !text.getAsInteger(16, value))
    return type.isFloat() ? type.encode(llvm::bit_cast<double>(value)) : value;
  if (!text.rtrim('U').getAsInteger(0, value))
    return isNegative ? -value : value;
  if (type.isFloat() && !text.getAsDouble(real))
    return type.encode(isNegative ? -real : real);
  reject("'{0}' is not a number", text);
}

Dim3 Parser::parseDim3() {
  Dim3 size = {1, 1, 1};
  for (uint32_t &extent : size) {
    extent = parseNumber();
    if (!lexer.accept(","))
      break;
  }
  return size;
}

Variable Parser::parseVariable() {
  std::optional<Type> type;
  unsigned alignment = 0;
  bool isPointer = false;
  while (lexer.peek().starts_with(".")) {
    StringRef word = lexer.next().drop_front();
    if (word == "align") {
      // After .ptr, this describes what is pointed at.
      unsigned stated = parseNumber();
      alignment = isPointer ? alignment : stated;
    } else if (word == "ptr") {
      isPointer = true;
    } else if (!isPointer && !(type = Type::parse(word))) {
      reject("unknown attribute .{0}", word);
    }
  }
  if (!type)
    reject("the variable has no type");
  Variable variable{lexer.next(), *type, std::max(alignment, type->bytes()),
                    type->bytes()};
  while (lexer.accept("[")) {
    variable.bytes *= lexer.peek() == "]" ? 0 : parseNumber();
    lexer.expect("]");
  }
  return variable;
}

void Parser::parseTarget() {
  StringRef name = lexer.next(), number = name;
  targetIsSpecific = number.consume_back("a");
  if (!number.consume_front("sm_") || number.getAsInteger(10, target))
    reject("unknown target {0}", name);
  if (targetIsSpecific ? target != chip : target > chip)
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "{0} does not run on sm_{1}", name,
         chip);
  lexer.skipLine();
}

void Parser::parseGlobal() {
  Variable variable = parseVariable();
  uint64_t address = memory.allocate(variable.bytes);
  module.globals[variable.name] = {address, variable.bytes};
  std::memset(memory.locate(address, variable.bytes), 0, variable.bytes);
  if (lexer.accept("=")) {
    lexer.accept("{");
    unsigned size = variable.type.bytes();
    do {
      uint64_t value = parseNumber(variable.type);
      std::memcpy(memory.locate(address, size), &value, size);
      address += size;
    } while (lexer.accept(","));
    lexer.accept("}");
  }
  lexer.expect(";");
}

void Parser::parseDeclaration() {
  if (StringRef name = lexer.next(); name != assertFunction)
    reject("the function {0} is not modelled", name);
  while (lexer.next() != ";")
    continue;
}

void Parser::parseDirective() {
  StringRef word = lexer.next();
  if (word == ".visible" || word == ".extern" || word == ".weak")
    word = lexer.next();
  if (word == ".version" || word == ".file" || word == ".pragma") {
    lexer.skipLine();
  } else if (word == ".address_size") {
    lexer.expect("64");
  } else if (word == ".target") {
    parseTarget();
  } else if (word == ".global" || word == ".const") {
    parseGlobal();
  } else if (word == ".shared") {
    sharedVariables.push_back(parseVariable());
    lexer.expect(";");
  } else if (word == ".func") {
    parseDeclaration();
  } else if (word == ".entry") {
    parseKernel();
  } else if (word == ".section") {
    while (lexer.next() != "}")
      continue;
  } else {
    reject("unknown directive {0}", word);
  }
}

void Parser::parseTuning(Kernel &kernel) {
  StringRef word = lexer.next();
  if (word == ".reqntid")
    kernel.requiredThreads = parseDim3();
  else if (word == ".maxntid")
    kernel.maxThreads = parseDim3();
  else if (word == ".reqnctapercluster" && target >= 90)
    kernel.clusterSize = parseDim3();
  else if (word == ".minnctapersm")
    kernel.minBlocksPerSm = parseNumber();
  else if (word == ".maxnreg")
    kernel.maxRegisters = parseNumber();
  else if (word != ".explicitcluster")
    reject("unknown directive {0}", word);
}

/// Leaves each instruction only the operands that some wgmma accumulates in.
static void narrowToAccumulators(Kernel &kernel) {
  llvm::BitVector isAccumulator(kernel.rowCount);
  for (const Instruction &instruction : kernel.instructions)
    if (instruction.isWgmma)
      for (Row row : instruction.accumulators)
        isAccumulator.set(row);
  for (Instruction &instruction : kernel.instructions)
    llvm::erase_if(instruction.accumulators,
                   [&](Row row) { return !isAccumulator[row]; });
}

void Parser::parseKernel() {
  StringRef name = lexer.next();
  Kernel &kernel = module.kernels[name];
  kernel.name = name;
  Symbols symbols(kernel);
  symbols.declareAddress(assertFunction, 0);
  for (const auto &global : module.globals)
    symbols.declareAddress(global.first(), global.second.address);
  for (const Variable &variable : sharedVariables)
    symbols.declareShared(variable);

  lexer.expect("(");
  while (lexer.accept(".param")) {
    symbols.declareParameter(parseVariable());
    lexer.accept(",");
  }
  lexer.expect(")");
  while (!lexer.accept("{"))
    parseTuning(kernel);
  parseScope(kernel, symbols);
  kernel.instructions.emplace_back().flow = Instruction::Exit;
  symbols.finish();
  narrowToAccumulators(kernel);
}

/// A branch may name a label that comes later in its scope.
static void declareLabels(Lexer ahead, Symbols &symbols) {
  for (int depth = 0; depth >= 0;) {
    StringRef token = ahead.next();
    depth += (token == "{") - (token == "}");
    if (depth == 0 && ahead.peek() == ":")
      symbols.declareLabel(token);
  }
}

void Parser::parseScope(Kernel &kernel, Symbols &symbols) {
  symbols.enterScope();
  declareLabels(lexer, symbols);
  while (!lexer.accept("}")) {
    Lexer ahead = lexer;
    StringRef word = ahead.next();
    if (ahead.accept(":")) {
      kernel.labels[symbols.lookUp(word).offset] = kernel.instructions.size();
      lexer = ahead;
    } else if (lexer.accept("{")) {
      parseScope(kernel, symbols);
    } else if (word == ".reg" || word.starts_with(".reg.")) {
      parseRegisters(symbols);
    } else if (lexer.accept(".local") || lexer.accept(".param")) {
      symbols.declareLocal(parseVariable());
    } else if (lexer.accept(".shared")) {
      symbols.declareShared(parseVariable());
    } else if (lexer.accept(".pragma")) {
      lexer.next();
    } else if (lexer.accept(".loc")) {
      lexer.skipLine();
    } else if (!lexer.accept(";")) {
      kernel.instructions.push_back(parseInstruction(symbols));
    }
  }
  symbols.leaveScope();
}

void Parser::parseRegisters(Symbols &symbols) {
  StringRef spelling = lexer.next().drop_front(strlen(".reg"));
  if (spelling.empty())
    spelling = lexer.next();
  std::optional<Type> type = Type::parse(spelling.drop_front());
  if (!type)
    reject("unknown type {0}", spelling);
  do {
    StringRef name = lexer.next();
    if (lexer.accept("<")) {
      parseNumber();
      lexer.expect(">");
      symbols.declareRegisters(name, *type);
    } else {
      symbols.declareRegister(name, *type);
    }
  } while (lexer.accept(","));
}

Operand Parser::parseOperand(Symbols &symbols, Type literalType) {
  Operand operand;
  auto appendRows = [&] {
    operand.rows.append(parseOperand(symbols, literalType).rows);
  };
  if (lexer.peek() == "{" || lexer.peek() == "(") {
    StringRef closing = lexer.next() == "{" ? "}" : ")";
    do
      appendRows();
    while (lexer.accept(","));
    lexer.expect(closing);
  } else if (lexer.accept("[")) {
    appendRows();
    if (lexer.accept("+") || lexer.peek() == "-")
      operand.offset = parseNumber();
    if (lexer.accept(","))
      appendRows();
    lexer.expect("]");
  } else if (lexer.accept("!")) {
    operand = symbols.lookUp(lexer.next());
    operand.isNegated = true;
  } else if (lexer.peek() == "-" || llvm::isDigit(lexer.peek().front())) {
    operand = symbols.getConstant(parseNumber(literalType));
  } else {
    operand = symbols.lookUp(lexer.next());
    if (lexer.accept("|"))
      appendRows();
  }
  return operand;
}

Instruction Parser::parseInstruction(Symbols &symbols) {
  Statement s;
  s.target = target;
  s.targetIsSpecific = targetIsSpecific;
  if (lexer.accept("@")) {
    s.instruction.guardIsNegated = lexer.accept("!");
    s.instruction.guard = symbols.lookUp(lexer.next()).rows.front();
  }
  lexer.next().split(s.modifiers, '.');
  s.instruction.line = lexer.line();
  Type literalType =
      Type::parse(s.modifiers.back()).value_or(Type{Type::Unsigned, 64});
  s.name = s.modifiers.front();
  s.modifiers.erase(s.modifiers.begin());
  if (lexer.peek() != ";") {
    do {
      s.operands.push_back(parseOperand(symbols, literalType));
      llvm::append_range(s.instruction.accumulators, s.operands.back().rows);
    } while (lexer.accept(","));
  }
  lexer.expect(";");
  decode(s);
  return std::move(s.instruction);
}

Module parseModule(StringRef ptx, unsigned chip, DeviceMemory &memory) {
  return Parser(ptx, chip, memory).parse();
}

} // namespace mlir::glu::standin
