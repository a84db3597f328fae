//===- Symbols.cpp - The names in a kernel --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Symbols.h"

#include "Machine/Machine.h"

using llvm::StringRef;

namespace mlir::glu::standin {

template <unsigned Axis>
static SpecialRegister findAlongAxis(StringRef name) {
  static const llvm::StringMap<SpecialRegister> registers = {
      {"%tid",
       [](const Warp &w, unsigned lane) -> uint64_t {
         return w.getThread(lane)[Axis];
       }},
      {"%ntid",
       [](const Warp &w, unsigned) -> uint64_t {
         return w.grid.launch.threads[Axis];
       }},
      {"%ctaid",
       [](const Warp &w, unsigned) -> uint64_t { return w.block.index[Axis]; }},
      {"%nctaid",
       [](const Warp &w, unsigned) -> uint64_t {
         return w.grid.launch.blocks[Axis];
       }},
      {"%cluster_ctaid",
       [](const Warp &w, unsigned) -> uint64_t {
         return w.block.index[Axis] % w.grid.launch.clusterSize[Axis];
       }},
      {"%cluster_nctaid",
       [](const Warp &w, unsigned) -> uint64_t {
         return w.grid.launch.clusterSize[Axis];
       }},
      {"%clusterid",
       [](const Warp &w, unsigned) -> uint64_t {
         return w.block.index[Axis] / w.grid.launch.clusterSize[Axis];
       }},
      {"%nclusterid", [](const Warp &w, unsigned) -> uint64_t {
         return w.grid.launch.getClusters()[Axis];
       }}};
  return registers.lookup(name);
}

static SpecialRegister findSpecialRegister(StringRef name) {
  if (name.consume_back(".x"))
    return findAlongAxis<0>(name);
  if (name.consume_back(".y"))
    return findAlongAxis<1>(name);
  if (name.consume_back(".z"))
    return findAlongAxis<2>(name);
  static const llvm::StringMap<SpecialRegister> registers = {
      {"%laneid", [](const Warp &, unsigned lane) -> uint64_t { return lane; }},
      {"%cluster_ctarank",
       [](const Warp &w, unsigned) -> uint64_t { return w.block.rank; }},
      {"%cluster_nctarank", [](const Warp &w, unsigned) -> uint64_t {
         return volume(w.grid.launch.clusterSize);
       }}};
  return registers.lookup(name);
}

/// Places a variable after `used` bytes, and counts it.
static unsigned append(unsigned &used, const Variable &variable) {
  unsigned offset = llvm::alignTo(used, variable.alignment);
  used = offset + variable.bytes;
  return offset;
}

Symbols::Symbols(Kernel &kernel) : kernel(kernel), scopes(1) {
  kernel.presets = {{zeroRow, nullptr, 0}, {onesRow, nullptr, ~uint64_t(0)}};
  scopes[0].defined["_"].rows = {sinkRow};
  declareAddress("WARP_SZ", warpSize);
}

Operand Symbols::addRegister(Type type) {
  Operand operand{{kernel.rowCount++}};
  operand.isPredicate = type.bits == 1;
  return operand;
}

Operand Symbols::addPreset(SpecialRegister special, uint64_t offset) {
  kernel.presets.push_back({kernel.rowCount, special, offset});
  return {{kernel.rowCount++}};
}

Operand Symbols::getConstant(uint64_t value) {
  auto [entry, isNew] = constants.try_emplace(value);
  if (isNew)
    entry->second = {addPreset(nullptr, value).rows, int64_t(value),
                     /*isConstant=*/true};
  return entry->second;
}

void Symbols::declareRegister(StringRef name, Type type) {
  scopes.back().defined[name] = addRegister(type);
}

void Symbols::declareRegisters(StringRef prefix, Type type) {
  scopes.back().registerPrefixes[prefix] = type;
}

void Symbols::declareLabel(StringRef name) {
  declareAddress(name, kernel.labels.size());
  kernel.labels.emplace_back();
}

void Symbols::declareAddress(StringRef name, uint64_t address) {
  scopes.back().defined[name] = getConstant(address);
}

void Symbols::declareParameter(const Variable &variable) {
  // No parameter is better aligned than it asks to be.
  kernel.parameterBytes =
      llvm::alignTo(kernel.parameterBytes, 2 * variable.alignment) +
      variable.alignment;
  unsigned offset = append(kernel.parameterBytes, variable);
  kernel.parameters.push_back({offset, unsigned(variable.bytes)});
  declareAddress(variable.name, offset);
}

void Symbols::declareLocal(const Variable &variable) {
  declareAddress(variable.name, append(kernel.localBytes, variable));
}

void Symbols::declareShared(const Variable &variable) {
  scopes.back().unplacedShared[variable.name] = variable;
}

Operand Symbols::placeShared(const Variable &variable) {
  if (variable.bytes)
    return addPreset(
        [](const Warp &w, unsigned) { return w.block.getSharedBase(); },
        append(kernel.staticSharedBytes, variable));
  dynamicSharedAlignment = std::max(dynamicSharedAlignment, variable.alignment);
  return addPreset(
      [](const Warp &w, unsigned) {
        return w.block.getSharedBase() + w.grid.kernel.staticSharedBytes;
      },
      0);
}

Operand Symbols::lookUp(StringRef name) {
  StringRef prefix = name.rtrim("0123456789");
  for (Scope &scope : llvm::reverse(scopes)) {
    if (auto found = scope.defined.find(name); found != scope.defined.end())
      return found->second;
    if (prefix != name && scope.registerPrefixes.contains(prefix))
      return scope.defined[name] = addRegister(scope.registerPrefixes[prefix]);
    if (scope.unplacedShared.contains(name))
      return scope.defined[name] = placeShared(scope.unplacedShared[name]);
  }
  if (SpecialRegister special = findSpecialRegister(name))
    return scopes[0].defined[name] = addPreset(special, 0);
  reject("unknown name {0}", name);
}

void Symbols::finish() {
  kernel.staticSharedBytes =
      llvm::alignTo(kernel.staticSharedBytes, dynamicSharedAlignment);
}

} // namespace mlir::glu::standin
