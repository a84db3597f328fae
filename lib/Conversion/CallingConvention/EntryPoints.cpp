//===- EntryPoints.cpp - The functions that C calls -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "EntryPoints.h"

#include "AbiBuilder.h"
#include "glu/Conversion/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// An array of `GluTensor`, and the types that its tensors stand for. A model
/// has hundreds, so they are checked by loops over a table.
struct TensorArray {
  AbiBuilder &b;
  Value array;
  ArrayRef<Type> types;

  static Index at(Index tensor, size_t field) {
    return tensor * sizeof(GluTensor) + field;
  }
  static Index atData(Index tensor) {
    return at(tensor, offsetof(GluTensor, data));
  }
  static Index atRank(Index tensor) {
    return at(tensor, offsetof(GluTensor, rank));
  }
  static Index atSize(Index tensor, Index dim) {
    return at(tensor, offsetof(GluTensor, sizes)) + dim * sizeof(int64_t);
  }

  Index loadRank(Index tensor) const {
    return b.loadIndex(array, atRank(tensor));
  }
  Index loadSize(Index tensor, Index dim) const {
    return b.loadIndex(array, atSize(tensor, dim));
  }

  Value load(size_t tensor) const;

  /// Fails the call, with the message for a tensor's position, unless each has
  /// the sizes of the one in `wanted`. There, a negative size stands for any.
  void requireShapes(const TensorArray &wanted,
                     function_ref<std::string(size_t)> describe) const;

  /// The addresses that a tensor covers.
  Interval getBytes(Index tensor, const TensorArray &table) const;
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
    argumentShapes =
        emitTable(function.getArguments().take_front(argumentTypes.size()));
    resultShapes = emitTable(function.getArguments().take_back(results));
  }

  func::FuncOp emitQuery(StringRef name);
  void emitEntry(StringRef name, func::FuncOp query);

private:
  func::FuncOp startFunction(StringRef name, size_t pointers);
  LLVM::GlobalOp emitTable(ValueRange tensors);
  TensorArray getTable(LLVM::GlobalOp table) {
    return {b, LLVM::AddressOfOp::create(b, table), /*types=*/{}};
  }
  ValueRange emitCall(func::FuncOp callee,
                      function_ref<Value(size_t)> getOperand);
  void requireDisjoint(const TensorArray &arguments,
                       const TensorArray &results);

  AbiBuilder b;
  func::FuncOp function;
  SymbolTable &symbols;
  ArrayRef<Type> argumentTypes, resultTypes;
  MemRefType scratchType;
  LLVM::GlobalOp argumentShapes, resultShapes;
};
} // namespace

static ArrayRef<int64_t> getShape(Type type) {
  auto memref = dyn_cast<MemRefType>(type);
  return memref ? memref.getShape() : ArrayRef<int64_t>();
}

Value TensorArray::load(size_t tensor) const {
  Value data = b.loadPointer(array, atData(tensor));
  auto memref = dyn_cast<MemRefType>(types[tensor]);
  if (!memref)
    return b.load(data, 0, types[tensor]);
  SmallVector<Index> sizes;
  for (auto [dim, size] : llvm::enumerate(memref.getShape()))
    sizes.push_back(ShapedType::isDynamic(size) ? loadSize(tensor, dim) : size);
  return b.wrap(memref, data, sizes);
}

void TensorArray::requireShapes(
    const TensorArray &wanted,
    function_ref<std::string(size_t)> describe) const {
  using Values = KernelBuilder::Values;
  auto fits = [&](Index tensor) {
    Index rank = wanted.loadRank(tensor);
    return b.loop({0, rank}, 1, b.equal(loadRank(tensor), rank),
                  [&](Index dim, ValueRange soFar) {
                    Index size = loadSize(tensor, dim),
                          fixed = wanted.loadSize(tensor, dim);
                    Index right =
                        b.select(b.less(fixed, 0), max(size, 0), fixed);
                    return Values{b.both(soFar[0], b.equal(size, right))};
                  })[0];
  };
  Index misfit =
      b.index(b.loop({0, types.size()}, 1, b.value(types.size()),
                     [&](Index tensor, ValueRange first) {
                       Index known = b.index(first[0]);
                       return Values{b.value(
                           b.select(fits(tensor), known, min(known, tensor)))};
                     })[0]);
  for (size_t tensor : llvm::seq(types.size()))
    require(b, b.less(tensor, misfit), GLU_BAD_ARGUMENT, describe(tensor));
}

Interval TensorArray::getBytes(Index tensor, const TensorArray &table) const {
  Value elementBytes = b.value(b.loadIndex(table.array, atData(tensor)));
  Value bytes = b.loop(
      {0, loadRank(tensor)}, 1, elementBytes, [&](Index dim, ValueRange soFar) {
        return KernelBuilder::Values{
            b.value(b.index(soFar[0]) * loadSize(tensor, dim))};
      })[0];
  Index begin = b.loadIndex(array, atData(tensor));
  return {begin, begin + b.index(bytes)};
}

func::FuncOp EntryPointEmitter::startFunction(StringRef name, size_t pointers) {
  auto entry = func::FuncOp::create(
      b.getLoc(), name,
      b.getFunctionType(SmallVector<Type>(pointers, b.getPointerType()), {}));
  symbols.insert(entry, Block::iterator(function));
  b.setInsertionPointToStart(entry.addEntryBlock());
  b.setInsertionPoint(func::ReturnOp::create(b));
  return entry;
}

/// Constants with the shapes of `tensors`, which hold the bytes of one element
/// in place of their data. An unused tensor covers no bytes, so a weight that
/// has been packed may be freed.
LLVM::GlobalOp EntryPointEmitter::emitTable(ValueRange tensors) {
  SmallVector<int64_t> words;
  for (Value tensor : tensors) {
    ArrayRef<int64_t> shape = getShape(tensor.getType());
    words.push_back(
        tensor.use_empty() ? 0 : getElementBytes(getElementTypeOrSelf(tensor)));
    words.push_back(shape.size());
    llvm::append_range(words, shape);
    words.append(GLU_MAX_RANK - shape.size(), 0);
  }
  // LLVM has no empty constant of this kind.
  words.push_back(0);
  OpBuilder detached(b.getContext());
  auto table = LLVM::GlobalOp::create(
      detached, b.getLoc(),
      LLVM::LLVMArrayType::get(b.getI64Type(), words.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, "shapes.table",
      b.getI64TensorAttr(words));
  symbols.insert(table);
  return table;
}

/// Calls `callee`, and drops the arguments that it does not use.
ValueRange EntryPointEmitter::emitCall(func::FuncOp callee,
                                       function_ref<Value(size_t)> getOperand) {
  SmallVector<Value> operands;
  BitVector unused(callee.getNumArguments());
  for (BlockArgument argument : callee.getArguments()) {
    if (argument.use_empty())
      unused.set(argument.getArgNumber());
    else
      operands.push_back(getOperand(argument.getArgNumber()));
  }
  (void)callee.eraseArguments(unused);
  return func::CallOp::create(b, callee, operands).getResults();
}

func::FuncOp EntryPointEmitter::emitQuery(StringRef name) {
  func::FuncOp query = startFunction(name, 4);
  query.setNoInline(true);
  Value context = query.getArgument(0), scratchBytes = query.getArgument(3);
  TensorArray arguments{b, query.getArgument(1), argumentTypes};
  TensorArray results{b, query.getArgument(2), resultTypes};
  require(b, b.less(0, b.loadIndex(context, offsetof(GluContext, threads))),
          GLU_BAD_ARGUMENT, "the context must offer at least one thread");
  arguments.requireShapes(getTable(argumentShapes), [&](size_t position) {
    return llvm::formatv("argument {0} does not have the shape of {1}",
                         position, argumentTypes[position])
        .str();
  });

  TensorArray table = getTable(resultShapes);
  b.loop({0, resultTypes.size()}, 1, [&](Index result) {
    Index rank = table.loadRank(result);
    b.store(b.value(rank), results.array, TensorArray::atRank(result));
    b.loop({0, rank}, 1, [&](Index dim) {
      Value size = b.value(table.loadSize(result, dim));
      b.store(size, results.array, TensorArray::atSize(result, dim));
    });
  });

  auto sizes = symbols.lookup<func::FuncOp>(
      function->getAttrOfType<FlatSymbolRefAttr>(kQueryAttr).getAttr());
  ValueRange answers = emitCall(
      sizes, [&](size_t position) { return arguments.load(position); });
  size_t next = 0;
  for (auto [result, type] : llvm::enumerate(resultTypes))
    for (auto [dim, size] : llvm::enumerate(getShape(type)))
      if (ShapedType::isDynamic(size))
        b.store(answers[next++], results.array,
                TensorArray::atSize(result, dim));
  b.store(answers.back(), scratchBytes, 0);
  return query;
}

void EntryPointEmitter::requireDisjoint(const TensorArray &arguments,
                                        const TensorArray &results) {
  TensorArray argumentTable = getTable(argumentShapes);
  TensorArray resultTable = getTable(resultShapes);
  b.loop({0, resultTypes.size()}, 1, [&](Index result) {
    Interval written = results.getBytes(result, resultTable);
    auto requireApart = [&](Interval other) {
      Index begin = max(written.begin, other.begin),
            end = min(written.end, other.end);
      require(b, b.lessOrEqual(end, begin), GLU_BAD_ARGUMENT,
              "a result overlaps an argument or another result");
    };
    b.loop({0, argumentTypes.size()}, 1, [&](Index other) {
      requireApart(arguments.getBytes(other, argumentTable));
    });
    b.loop({0, result}, 1, [&](Index other) {
      requireApart(results.getBytes(other, resultTable));
    });
  });
}

void EntryPointEmitter::emitEntry(StringRef name, func::FuncOp query) {
  func::FuncOp entry = startFunction(name, 3);
  Value context = entry.getArgument(0);
  TensorArray arguments{b, entry.getArgument(1), argumentTypes};
  TensorArray results{b, entry.getArgument(2), resultTypes};

  TensorArray wanted{b, b.allocateBytes(resultTypes.size() * sizeof(GluTensor)),
                     resultTypes};
  Value needed = b.allocateBytes(sizeof(int64_t));
  func::CallOp::create(
      b, query, ValueRange{context, arguments.array, wanted.array, needed});
  results.requireShapes(wanted, [](size_t position) {
    return llvm::formatv(
               "result {0} does not have the sizes that the query gives",
               position)
        .str();
  });
  requireDisjoint(arguments, results);

  Value scratch = b.loadPointer(context, offsetof(GluContext, scratch));
  Index offered = b.loadIndex(context, offsetof(GluContext, scratchBytes));
  require(b, b.lessOrEqual(b.loadIndex(needed, 0), offered), GLU_OUT_OF_MEMORY,
          "the scratch memory is smaller than the query asks for");
  require(b, b.equal(b.getAddress(scratch) % GLU_SCRATCH_ALIGNMENT, 0),
          GLU_BAD_ARGUMENT, "the scratch memory is not aligned");

  size_t count = argumentTypes.size();
  emitCall(function, [&](size_t position) {
    if (position == count)
      return b.wrap(scratchType, scratch, offered);
    return position < count ? arguments.load(position)
                            : results.load(position - count - 1);
  });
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
