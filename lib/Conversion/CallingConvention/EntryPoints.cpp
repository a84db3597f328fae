//===- EntryPoints.cpp - The functions that C calls -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EntryPoints.h"

#include "AbiBuilder.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// One `GluTensor` of an array, which stands for a value of `type`.
struct TensorField {
  AbiBuilder &b;
  Value array;
  size_t position;
  Type type;

  ArrayRef<int64_t> getShape() const {
    auto memref = dyn_cast<MemRefType>(type);
    return memref ? memref.getShape() : ArrayRef<int64_t>();
  }
  Index at(size_t field) const { return position * sizeof(GluTensor) + field; }
  Index atRank() const { return at(offsetof(GluTensor, rank)); }
  Index atSize(size_t dim) const {
    return at(offsetof(GluTensor, sizes) + dim * sizeof(int64_t));
  }

  Value loadData() const {
    return b.loadPointer(array, at(offsetof(GluTensor, data)));
  }

  SmallVector<Index> loadSizes() const {
    SmallVector<Index> sizes;
    for (auto [dim, size] : llvm::enumerate(getShape()))
      sizes.push_back(
          ShapedType::isDynamic(size) ? b.loadIndex(array, atSize(dim)) : size);
    return sizes;
  }

  Value load() const {
    Value data = loadData();
    if (auto memref = dyn_cast<MemRefType>(type))
      return b.wrap(memref, data, loadSizes());
    return b.load(data, 0, type);
  }

  /// Whether it has the rank of `type` and these sizes, none negative.
  Value hasSizes(ArrayRef<Index> sizes) const {
    Value agrees = b.equal(b.loadIndex(array, atRank()), sizes.size());
    for (auto [dim, size] : llvm::enumerate(sizes)) {
      agrees = b.both(agrees, b.equal(b.loadIndex(array, atSize(dim)), size));
      agrees = b.both(agrees, b.lessOrEqual(0, size));
    }
    return agrees;
  }
};

class EntryPointEmitter {
public:
  EntryPointEmitter(func::FuncOp function, SymbolTable &symbols)
      : b(function), function(function), symbols(symbols) {
    ArrayRef<Type> types = function.getArgumentTypes();
    size_t results =
        function->getAttrOfType<IntegerAttr>(kResultCountAttr).getInt();
    argumentTypes = types.drop_back(results + 1);
    scratchType = cast<MemRefType>(types[argumentTypes.size()]);
    resultTypes = types.take_back(results);
  }

  func::FuncOp emitQuery(StringRef name);
  void emitEntry(StringRef name, func::FuncOp query);

private:
  func::FuncOp startFunction(StringRef name, size_t pointers);
  std::vector<TensorField> getFields(Value array, ArrayRef<Type> types);
  void requireDisjoint(ArrayRef<TensorField> arguments,
                       ArrayRef<TensorField> results);

  AbiBuilder b;
  func::FuncOp function;
  SymbolTable &symbols;
  ArrayRef<Type> argumentTypes, resultTypes;
  MemRefType scratchType;
};
} // namespace

func::FuncOp EntryPointEmitter::startFunction(StringRef name, size_t pointers) {
  auto entry = func::FuncOp::create(
      b.getLoc(), name,
      b.getFunctionType(SmallVector<Type>(pointers, b.getPointerType()), {}));
  symbols.insert(entry, Block::iterator(function));
  b.setInsertionPointToStart(entry.addEntryBlock());
  b.setInsertionPoint(func::ReturnOp::create(b));
  return entry;
}

std::vector<TensorField> EntryPointEmitter::getFields(Value array,
                                                      ArrayRef<Type> types) {
  std::vector<TensorField> fields;
  for (auto [position, type] : llvm::enumerate(types))
    fields.push_back({b, array, position, type});
  return fields;
}

func::FuncOp EntryPointEmitter::emitQuery(StringRef name) {
  func::FuncOp query = startFunction(name, 4);
  query.setNoInline(true);
  Value context = query.getArgument(0), scratchBytes = query.getArgument(3);
  require(b, b.less(0, b.loadIndex(context, offsetof(GluContext, threads))),
          GLU_BAD_ARGUMENT, "the context must offer at least one thread");

  SmallVector<Value> operands;
  for (const TensorField &argument :
       getFields(query.getArgument(1), argumentTypes)) {
    require(b, argument.hasSizes(argument.loadSizes()), GLU_BAD_ARGUMENT,
            llvm::formatv("argument {0} does not have the shape of {1}",
                          argument.position, argument.type));
    operands.push_back(argument.load());
  }

  auto sizes = symbols.lookup<func::FuncOp>(
      function->getAttrOfType<FlatSymbolRefAttr>(kQueryAttr).getAttr());
  ValueRange answers = func::CallOp::create(b, sizes, operands).getResults();
  for (const TensorField &result :
       getFields(query.getArgument(2), resultTypes)) {
    size_t rank = result.getShape().size();
    b.store(b.value(rank), result.array, result.atRank());
    for (size_t dim : llvm::seq(rank))
      b.store(answers[dim], result.array, result.atSize(dim));
    answers = answers.drop_front(rank);
  }
  b.store(answers.front(), scratchBytes, 0);
  return query;
}

/// A loop over a table, as a model has too many pairs to spell out.
void EntryPointEmitter::requireDisjoint(ArrayRef<TensorField> arguments,
                                        ArrayRef<TensorField> results) {
  constexpr int64_t kBegin = 0, kEnd = 8, kRow = 16;
  int64_t count = 0;
  Value table = b.allocateBytes((arguments.size() + results.size()) * kRow);
  for (const TensorField &field :
       llvm::concat<const TensorField>(arguments, results)) {
    Index bytes = getElementBytes(function, getElementTypeOrSelf(field.type));
    for (Index size : field.loadSizes())
      bytes = bytes * size;
    Index begin = b.getAddress(field.loadData());
    b.store(b.value(begin), table, count * kRow + kBegin);
    b.store(b.value(begin + bytes), table, count * kRow + kEnd);
    ++count;
  }
  b.loop({arguments.size(), count}, 1, [&](Index result) {
    b.loop({0, result}, 1, [&](Index other) {
      auto read = [&](Index row, int64_t column) {
        return b.loadIndex(table, row * kRow + column);
      };
      Index begin = max(read(result, kBegin), read(other, kBegin));
      Index end = min(read(result, kEnd), read(other, kEnd));
      require(b, b.lessOrEqual(end, begin), GLU_BAD_ARGUMENT,
              "a result overlaps an argument or another result");
    });
  });
}

void EntryPointEmitter::emitEntry(StringRef name, func::FuncOp query) {
  func::FuncOp entry = startFunction(name, 3);
  Value context = entry.getArgument(0);
  std::vector<TensorField> arguments =
      getFields(entry.getArgument(1), argumentTypes);
  std::vector<TensorField> results =
      getFields(entry.getArgument(2), resultTypes);

  Value expected = b.allocateBytes(results.size() * sizeof(GluTensor));
  Value needed = b.allocateBytes(sizeof(int64_t));
  func::CallOp::create(
      b, query, ValueRange{context, entry.getArgument(1), expected, needed});
  for (auto [result, wanted] :
       llvm::zip(results, getFields(expected, resultTypes)))
    require(b, result.hasSizes(wanted.loadSizes()), GLU_BAD_ARGUMENT,
            "result " + Twine(result.position) +
                " does not have the sizes that the query gives");
  requireDisjoint(arguments, results);

  Value scratch = b.loadPointer(context, offsetof(GluContext, scratch));
  Index offered = b.loadIndex(context, offsetof(GluContext, scratchBytes));
  require(b, b.lessOrEqual(b.loadIndex(needed, 0), offered), GLU_OUT_OF_MEMORY,
          "the scratch memory is smaller than the query asks for");
  require(b, b.equal(b.getAddress(scratch) % GLU_SCRATCH_ALIGNMENT, 0),
          GLU_BAD_ARGUMENT, "the scratch memory is not aligned");

  SmallVector<Value> operands;
  for (const TensorField &argument : arguments)
    operands.push_back(argument.load());
  operands.push_back(b.wrap(scratchType, scratch, offered));
  for (const TensorField &result : results)
    operands.push_back(result.load());
  func::CallOp::create(b, function, operands);
}

LogicalResult glu::addEntryPoints(func::FuncOp function, SymbolTable &symbols) {
  if (!function->hasAttr(kQueryAttr))
    return function.emitError("has no query; run --glu-plan-memory first");
  std::string entryName = getEntrySymbol(function.getName());
  std::string queryName = getQuerySymbol(function.getName());
  for (StringRef name : {StringRef(entryName), StringRef(queryName)})
    if (symbols.lookup(name))
      return function.emitError()
             << "cannot name its entry point: @" << name << " is taken";

  // Under its own name, a function such as @exp would capture calls to libc.
  symbols.remove(function);
  function.setName((function.getName() + ".body").str());
  symbols.insert(function);
  function.setPrivate();

  EntryPointEmitter emitter(function, symbols);
  emitter.emitEntry(entryName, emitter.emitQuery(queryName));
  function->removeAttr(kQueryAttr);
  function->removeAttr(kResultCountAttr);
  return success();
}
