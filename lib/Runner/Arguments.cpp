//===- Arguments.cpp - A function's arguments from files ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Arguments.h"

#include "Routings.h"
#include "glu/Runner/Files.h"
#include "glu/Tensor/Errors.h"
#include "glu/Tensor/Npy.h"
#include "glu/Tensor/Safetensors.h"
#include "glu/Tensor/Types.h"
#include "glu/Tensor/Values.h"

#include <cmath>

using namespace mlir;
using namespace mlir::glu;
using llvm::Error;
using llvm::Expected;

/// A scalar is a tensor of rank 0.
static RankedTensorType getTensorType(Type type) {
  if (type.isIntOrIndexOrFloat())
    return RankedTensorType::get({}, type);
  return cast<RankedTensorType>(type);
}

static Error verifyTypes(func::FuncOp entry, StringRef role, TypeRange types) {
  for (auto [index, type] : llvm::enumerate(types))
    if (!fitsEntryPoint(type) || isa<MemRefType>(type))
      return makeError("{0} {1} of @{2} has the unsupported type {3}; use {4}",
                       role, index, entry.getName(), type,
                       describeEntryPointTypes());
  return Error::success();
}

Expected<func::FuncOp> glu::findEntry(ModuleOp module, StringRef name) {
  SmallVector<StringRef> names;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      names.push_back(function.getName());
  if (name.empty())
    name = names.size() == 1 ? names.front() : "main";
  auto entry = module.lookupSymbol<func::FuncOp>(name);
  if (!entry && names.empty())
    return makeError("there is no function @{0}, and no public one", name);
  if (!entry)
    return makeError("there is no function @{0}; choose the entry among {1}",
                     name, llvm::iterator_range(names));
  if (entry.isExternal())
    return makeError("@{0} has no body", name);
  if (Error error = verifyTypes(entry, "argument", entry.getArgumentTypes()))
    return error;
  if (Error error = verifyTypes(entry, "result", entry.getResultTypes()))
    return error;
  return entry;
}

bool glu::isWeight(BlockArgument argument) {
  RankedTensorType type = getTensorType(argument.getType());
  return argument.getArgNumber() > 0 && type.getRank() >= 2 &&
         type.hasStaticShape();
}

namespace {
class ArgumentLoader {
public:
  ArgumentLoader(func::FuncOp entry, const ArgumentSources &sources,
                 Buffer::Placement placement)
      : entry(entry), sources(sources), placement(placement),
        tensors(entry.getNumArguments()) {}

  Expected<SmallVector<HostTensor>> load() {
    for (StringRef path : sources.weightFiles)
      if (Error error = loadWeights(path))
        return llvm::createFileError(path, std::move(error));
    if (Error error = loadRest())
      return error;
    if (!randomArguments.empty())
      for (const RoutingArgument &routing :
           RoutingArgument::findAll(entry, getTensors()))
        if (Error error = makeRandom(routing))
          return error;
    return getTensors();
  }

private:
  SmallVector<HostTensor> getTensors() const {
    return llvm::map_to_vector(tensors, [](auto &tensor) { return *tensor; });
  }

  uint64_t getSeed(unsigned index) const {
    return *sources.seed * tensors.size() + index;
  }

  StringAttr getGivenName(unsigned index) {
    return entry.getArgAttrOfType<StringAttr>(index, kArgumentNameAttr);
  }

  std::string getName(unsigned index) {
    StringAttr given = getGivenName(index);
    return sources.weightPrefix +
           (given ? given.str() : "arg" + std::to_string(index));
  }

  Error set(unsigned index, Expected<StoredTensor> stored) {
    if (!stored)
      return stored.takeError();
    return stored
        ->convert(getTensorType(entry.getArgumentTypes()[index]), placement)
        .moveInto(tensors[index]);
  }

  Error loadWeights(StringRef path) {
    auto buffer = readFile(path);
    if (!buffer)
      return buffer.takeError();
    Expected<Safetensors> file = Safetensors::parse((*buffer)->getBuffer());
    if (!file)
      return file.takeError();
    for (unsigned index : llvm::seq(entry.getNumArguments())) {
      std::string name = getName(index);
      if (!file->contains(name))
        continue;
      if (tensors[index])
        return makeError("'{0}' is in an earlier file too", name);
      if (Error error = set(index, file->get(name)))
        return makeError("'{0}', for argument {1}: {2}", name, index,
                         llvm::toString(std::move(error)));
    }
    for (StringRef name : file->getNames())
      if (examples.size() < 3)
        examples.push_back(name.str());
    return Error::success();
  }

  Error loadInput(unsigned index, StringRef path) {
    auto buffer = readFile(path);
    if (Error error = buffer ? set(index, parseNpy((*buffer)->getBuffer()))
                             : buffer.takeError())
      return makeError("'{0}', for argument {1}: {2}", path, index,
                       llvm::toString(std::move(error)));
    return Error::success();
  }

  /// `lastSize` is for a last dimension that is dynamic.
  Error makeRandom(unsigned index, int64_t lastSize) {
    BlockArgument argument = entry.getArgument(index);
    RankedTensorType type = getTensorType(argument.getType());
    auto shape = llvm::to_vector(type.getShape());
    if (!shape.empty() && ShapedType::isDynamic(shape.back()))
      shape.back() = lastSize;
    llvm::replace(shape, ShapedType::kDynamic, sources.dynamicSize);
    if (Error error = HostTensor::allocate(type.clone(shape), placement)
                          .moveInto(tensors[index]))
      return error;
    // The largest size bounds the fan-in, so a sum does not outgrow its terms.
    double deviation =
        isWeight(argument) ? 1 / std::sqrt(*llvm::max_element(shape)) : 1;
    fillRandom(*tensors[index], getSeed(index), deviation);
    randomArguments.insert(index);
    return Error::success();
  }

  Error makeRandom(const RoutingArgument &routing) {
    auto isRandom = [&](unsigned index) {
      return randomArguments.contains(index);
    };
    if (llvm::all_of(routing.getPerChoiceArguments(), isRandom))
      for (unsigned index : routing.getPerChoiceArguments())
        if (Error error = makeRandom(index, routing.getDefaultChoices()))
          return error;
    if (unsigned index = routing.getPosition(); isRandom(index))
      routing.fillRandom(*tensors[index], getSeed(index));
    return Error::success();
  }

  Error verifyWeightsFound(ArrayRef<unsigned> missing) {
    if (sources.weightFiles.empty())
      return Error::success();
    for (unsigned index : missing)
      if (getGivenName(index))
        return makeError("the weights have no '{0}', for argument {1}; their "
                         "names begin with: {2}",
                         getName(index), index, llvm::iterator_range(examples));
    if (missing.size() < tensors.size())
      return Error::success();
    return makeError(
        "no name in the weights ({0}, ...) is that of an argument; "
        "give each weight argument a {1} attribute, or call the "
        "tensors arg0, arg1, ... by position",
        llvm::iterator_range(examples), kArgumentNameAttr);
  }

  Error loadRest() {
    auto missing =
        llvm::filter_to_vector(llvm::seq(entry.getNumArguments()),
                               [&](unsigned index) { return !tensors[index]; });
    if (Error error = verifyWeightsFound(missing))
      return error;
    bool random = sources.seed && sources.inputFiles.empty();
    if (!random && sources.inputFiles.size() != missing.size())
      return makeError("@{0} needs {1} input file(s), but got {2}",
                       entry.getName(), missing.size(),
                       sources.inputFiles.size());
    for (auto [position, index] : llvm::enumerate(missing))
      if (Error error = random ? makeRandom(index, sources.dynamicSize)
                               : loadInput(index, sources.inputFiles[position]))
        return error;
    return Error::success();
  }

  func::FuncOp entry;
  const ArgumentSources &sources;
  Buffer::Placement placement;
  SmallVector<std::optional<HostTensor>> tensors;
  DenseSet<unsigned> randomArguments;
  /// A few of the weights' names, for error messages.
  SmallVector<std::string> examples;
};
} // namespace

Expected<SmallVector<HostTensor>>
glu::loadArguments(func::FuncOp entry, const ArgumentSources &sources,
                   Buffer::Placement placement) {
  return ArgumentLoader(entry, sources, placement).load();
}
