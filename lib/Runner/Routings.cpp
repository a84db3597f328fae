//===- Routings.cpp - Arguments that choose experts -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Routings.h"

#include "Isolate.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Tensor/Encoding.h"

#include <random>

using namespace mlir;
using namespace mlir::glu;

static bool mayHoldIndices(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && tensor.getElementType().isIntOrIndex() &&
         !tensor.getElementType().isInteger(1);
}

static std::optional<unsigned> getArgumentPosition(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (argument && argument.getOwner()->isEntryBlock() &&
      isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return argument.getArgNumber();
  return std::nullopt;
}

static Value findSourceOfIndices(Value indices) {
  while (Operation *op = indices.getDefiningOp()) {
    if (op->getNumOperands() == 0 ||
        !mayHoldIndices(op->getOperand(0).getType()))
      break;
    indices = op->getOperand(0);
  }
  return indices;
}

std::optional<RoutingArgument>
RoutingArgument::get(Operation *op, StringRef entry,
                     ArrayRef<HostTensor> arguments) {
  auto mixture = dyn_cast<MoeOp>(op);
  if (!mixture || op->getParentOfType<func::FuncOp>().getName() != entry)
    return std::nullopt;
  int64_t experts = mixture.getGate().getType().getDimSize(0);
  if (std::optional<unsigned> stack = getArgumentPosition(mixture.getGate()))
    experts = arguments[*stack].getType().getDimSize(0);
  std::optional<unsigned> position =
      getArgumentPosition(findSourceOfIndices(mixture.getExperts()));
  if (!position || ShapedType::isDynamic(experts) || experts == 0)
    return std::nullopt;

  RoutingArgument routing(*position, experts);
  SmallVector<Extra> operands{mixture.getRouting()->weights};
  for (const Projection &projection : mixture.getProjections())
    llvm::append_range(operands, projection.extras);
  if (int64_t choices = mixture.getExperts().getType().getShape().back();
      ShapedType::isStatic(choices))
    routing.choices = choices;
  if (arguments[*position].getType().getRank() ==
      mixture.getExperts().getType().getRank())
    routing.perChoice.push_back(*position);
  for (const Extra &operand : operands)
    if (std::optional<unsigned> other = getArgumentPosition(operand.value);
        other && operand.variesByChoice())
      routing.perChoice.push_back(*other);
  return routing;
}

std::vector<RoutingArgument>
RoutingArgument::findAll(func::FuncOp entry, ArrayRef<HostTensor> arguments) {
  if (llvm::none_of(entry.getArgumentTypes(), mayHoldIndices))
    return {};
  OwningOpRef<ModuleOp> fused = isolateFused(entry);
  if (!fused)
    return {};
  std::vector<RoutingArgument> routings;
  DenseSet<unsigned> positions;
  fused->walk([&](Operation *op) {
    if (std::optional<RoutingArgument> routing =
            get(op, entry.getName(), arguments);
        routing && positions.insert(routing->position).second)
      routings.push_back(*routing);
  });
  return routings;
}

static SmallVector<uint64_t> readIndices(const HostTensor &indices) {
  Encoding encoding = *Encoding::get(indices.getType().getElementType());
  SmallVector<uint64_t> values;
  for (size_t at = 0; at < indices.getSizeInBytes(); at += encoding.bytes)
    values.push_back(encoding.loadBits(indices.data() + at));
  return values;
}

static void writeIndices(ArrayRef<uint64_t> values, const HostTensor &indices) {
  Encoding encoding = *Encoding::get(indices.getType().getElementType());
  for (auto [index, value] : llvm::enumerate(values))
    encoding.storeBits(value, indices.data() + index * encoding.bytes);
}

void RoutingArgument::fillRandom(const HostTensor &indices,
                                 uint64_t seed) const {
  RankedTensorType type = indices.getType();
  int64_t perToken = type.getRank() > 0 ? type.getShape().back() : 1;
  std::mt19937_64 generator(seed);
  auto deck = llvm::to_vector(llvm::seq<uint64_t>(experts));
  SmallVector<uint64_t> values;
  for (int64_t index : llvm::seq(type.getNumElements())) {
    // Each token takes the first steps of a shuffle.
    int64_t taken = index % perToken % experts;
    std::swap(deck[taken], deck[taken + generator() % (experts - taken)]);
    values.push_back(deck[taken]);
  }
  writeIndices(values, indices);
}

/// Numbers the experts that `indices` choose from 0, leaving out "no expert".
static DenseMap<uint64_t, uint64_t> rankChosen(ArrayRef<uint64_t> indices,
                                               uint64_t experts) {
  DenseMap<uint64_t, uint64_t> ranks;
  for (uint64_t index : indices)
    if (index < experts)
      ranks.try_emplace(index, ranks.size());
  return ranks;
}

ExpertUse RoutingArgument::countUse(const HostTensor &indices) const {
  SmallVector<uint64_t> values = readIndices(indices);
  return {rankChosen(values, experts).size(),
          llvm::count_if(values, [&](uint64_t index) {
            return index < uint64_t(experts);
          })};
}

llvm::Expected<HostTensor> RoutingArgument::renumber(const HostTensor &indices,
                                                     int64_t turn) const {
  SmallVector<uint64_t> values = readIndices(indices);
  DenseMap<uint64_t, uint64_t> ranks = rankChosen(values, experts);
  for (uint64_t &index : values)
    if (index < uint64_t(experts))
      index = (turn * ranks.size() + ranks.at(index)) % experts;
  llvm::Expected<HostTensor> renumbered =
      HostTensor::allocate(indices.getType());
  if (renumbered)
    writeIndices(values, *renumbered);
  return renumbered;
}
