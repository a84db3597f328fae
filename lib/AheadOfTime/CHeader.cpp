//===- CHeader.cpp - The C header of compiled functions -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/AheadOfTime/CHeader.h"

#include "glu-c/Abi.h"
#include "glu/Conversion/Passes.h"
#include "glu/Tensor/Errors.h"
#include "glu/Tensor/Types.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace mlir::glu;
using llvm::formatv;

constexpr StringLiteral kAbi =
#include "Abi.h.inc"
    ;

/// What the header adds to `glu_NAME` for the identifiers that it declares.
constexpr StringLiteral kSuffixes[] = {
    "",          "_query",   "_prepare", "_prepare_query", "_operands",
    "_describe", "_measure", "_pack",    "_panel_bytes",   "_run"};

std::string glu::toIdentifierTail(StringRef text) {
  std::string tail = text.str();
  std::replace_if(tail.begin(), tail.end(), std::not_fn(llvm::isAlnum), '_');
  return tail;
}

static ArrayRef<int64_t> getShape(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.getShape() : ArrayRef<int64_t>();
}

/// C has no portable floats of 16 bits, so their bits stand for them.
static std::string getCType(Type element) {
  if (element.isF32() || element.isF64())
    return element.isF32() ? "float" : "double";
  bool isSigned = element.isIntOrIndex() && !element.isInteger(1);
  return formatv("{0}int{1}_t", isSigned ? "" : "u",
                 8 * getElementBytes(element));
}

/// The initializer of a `GluTensor`. `field` holds the sizes that are dynamic.
static std::string getInitializer(const Twine &data, Type type,
                                  StringRef field = "") {
  SmallVector<std::string> sizes;
  for (auto [dim, size] : llvm::enumerate(getShape(type)))
    sizes.push_back(ShapedType::isDynamic(size)
                        ? formatv("operands->{0}_dim{1}", field, dim).str()
                        : std::to_string(size));
  return formatv("{{{0}, {1}, {{{2}}}", data.str(), sizes.size(),
                 sizes.empty() ? "0" : llvm::join(sizes, ", "));
}

namespace {
/// Writes the part of the header that belongs to one function.
class FunctionWriter {
public:
  FunctionWriter(FunctionOpInterface source, const CompiledFunction &function,
                 raw_ostream &os)
      : source(source), function(function),
        symbol(getEntrySymbol(function.main.name)), os(os) {}

  void write() {
    writeEntryPoints();
    // C has no empty structs or arrays.
    if (source.getNumArguments() + source.getNumResults() == 0)
      return;
    writeOperands();
    writeDescribe();
    writeMeasure();
    if (function.prepare)
      writePack();
    writeRun();
  }

private:
  void writeEntryPoints();
  void writeOperands();
  void writeDescribe();
  void writeMeasure();
  void writePack();
  void writeRun();

  void addArgument(unsigned index, Type type);
  void addPanels();
  void addField(StringRef field, Type type, const Twine &declarator);

  static std::string getResultField(unsigned index) {
    return "result" + std::to_string(index);
  }
  size_t getFirstResult() const { return function.main.type.getNumInputs(); }
  std::string getPrologue() const {
    return formatv("  GluTensor tensors[{1}];\n"
                   "  {0}_describe(operands, tensors);",
                   symbol, tensors.size());
  }

  FunctionOpInterface source;
  const CompiledFunction &function;
  std::string symbol;
  raw_ostream &os;
  /// The initializers of the arguments, the panels and the results.
  SmallVector<std::string> tensors;
  int64_t panelBytes = 0;
};
} // namespace

void FunctionWriter::writeEntryPoints() {
  os << formatv(R"(
//===----------------------------------------------------------------------===//
// @{1}
//===----------------------------------------------------------------------===//

/// The entry points. The typed functions below call them.
GluEntry {0};
GluQuery {0}_query;
)",
                symbol, function.main.name);
  if (function.prepare)
    os << formatv("GluEntry {0}_prepare;\nGluQuery {0}_prepare_query;\n",
                  symbol);
}

/// Declares `field`, and one more for each dynamic size.
void FunctionWriter::addField(StringRef field, Type type,
                              const Twine &declarator) {
  os << "  " << declarator << field << ";\n";
  for (auto [dim, size] : llvm::enumerate(getShape(type)))
    if (ShapedType::isDynamic(size))
      os << formatv("  int64_t {0}_dim{1};\n", field, dim);
}

void FunctionWriter::addArgument(unsigned index, Type type) {
  // With its position in front, no name is a keyword, a macro or a repeat.
  std::string field = "arg" + std::to_string(index);
  os << "  /// " << type;
  if (auto name =
          source.getArgAttrOfType<StringAttr>(index, kArgumentNameAttr)) {
    field += "_" + toIdentifierTail(name);
    // Printed as an attribute, it is quoted and cannot end the comment.
    os << ", " << StringAttr::get(name.getContext(), name.getValue());
  }
  if (function.prepare && function.main.unreadArguments[index] &&
      !function.prepare->unreadArguments[index])
    os << ". Only " << symbol << "_pack reads it.";
  os << '\n';

  bool isScalar = !isa<ShapedType>(type);
  addField(field, type,
           (isa<TensorType>(type) ? "const " : "") +
               getCType(getElementTypeOrSelf(type)) + (isScalar ? " " : " *"));
  tensors.push_back(getInitializer(Twine("(void *)") + (isScalar ? "&" : "") +
                                       "operands->" + field,
                                   type, field));
}

/// The results of the prepare function lie in one buffer.
void FunctionWriter::addPanels() {
  os << formatv("  /// {0}_panel_bytes() bytes, best aligned like scratch "
                "memory.\n  void *panels;\n",
                symbol);
  for (Type type : function.prepare->type.getResults()) {
    tensors.push_back(getInitializer("(void *)((uintptr_t)operands->panels + " +
                                         Twine(panelBytes) + ")",
                                     type));
    panelBytes += llvm::alignTo(cast<ShapedType>(type).getNumElements() *
                                    getElementBytes(getElementTypeOrSelf(type)),
                                GLU_SCRATCH_ALIGNMENT);
  }
}

void FunctionWriter::writeOperands() {
  os << formatv(R"(
/// Tensors are dense and row-major. `_dimN` is the size of dimension N.
typedef struct {0}_operands {{
)",
                symbol);
  for (auto [index, type] : llvm::enumerate(source.getArgumentTypes()))
    addArgument(index, type);
  if (function.prepare)
    addPanels();
  for (auto [index, type] : llvm::enumerate(source.getResultTypes())) {
    std::string field = getResultField(index);
    os << "  /// " << type << '\n';
    addField(field, type, getCType(getElementTypeOrSelf(type)) + " *");
    tensors.push_back(getInitializer("operands->" + field, type, field));
  }
  os << "} " << symbol << "_operands;\n";
}

void FunctionWriter::writeDescribe() {
  os << formatv(R"(
/// Writes the {1} tensors that the entry points take, in the order above.
static inline void {0}_describe(
    const {0}_operands *operands, GluTensor *tensors) {{
  const GluTensor all[] = {{
      {2}};
  memcpy(tensors, all, sizeof all);
}
)",
                symbol, tensors.size(), llvm::join(tensors, ",\n      "));
}

void FunctionWriter::writeMeasure() {
  os << formatv(R"(
/// Sets the sizes of the results and the bytes of scratch memory, from the
/// sizes of the arguments and `context->threads`. Reads no tensor.
static inline GluStatus {0}_measure(
    GluContext *context, {0}_operands *operands, int64_t *scratch_bytes) {{
{1}
  GluStatus status = {0}_query(context, tensors, tensors + {2}, scratch_bytes);
  if (status != GLU_SUCCESS)
    return status;
)",
                symbol, getPrologue(), getFirstResult());
  for (auto [index, type] : llvm::enumerate(source.getResultTypes()))
    for (auto [dim, size] : llvm::enumerate(getShape(type)))
      if (ShapedType::isDynamic(size))
        os << formatv("  operands->{0}_dim{1} = tensors[{2}].sizes[{1}];\n",
                      getResultField(index), dim, getFirstResult() + index);
  if (function.prepare)
    os << formatv(R"(  int64_t to_pack = 0;
  status = {0}_prepare_query(context, tensors, tensors + {1}, &to_pack);
  if (*scratch_bytes < to_pack)
    *scratch_bytes = to_pack;
)",
                  symbol, source.getNumArguments());
  os << "  return status;\n}\n";
}

void FunctionWriter::writePack() {
  os << formatv(R"(
static inline int64_t {0}_panel_bytes(void) {{ return {3}; }

/// Fills `panels` from the weights, once. Any number of runs can then share
/// them. They fit only this code, so do not store them.
static inline GluStatus {0}_pack(
    GluContext *context, const {0}_operands *operands) {{
{1}
  return {0}_prepare(context, tensors, tensors + {2});
}
)",
                symbol, getPrologue(), source.getNumArguments(), panelBytes);
}

void FunctionWriter::writeRun() {
  os << formatv(R"(
/// Writes the results. They and the context's scratch memory must have the
/// sizes that {0}_measure gives. A failure sets `context->message`.
static inline GluStatus {0}_run(
    GluContext *context, const {0}_operands *operands) {{
{1}
  return {0}(context, tensors, tensors + {2});
}
)",
                symbol, getPrologue(), getFirstResult());
}

static llvm::Error verifyNames(ArrayRef<CompiledFunction> functions) {
  llvm::StringSet<> declared;
  for (const CompiledFunction &function : functions) {
    StringRef name = function.main.name;
    if (name != toIdentifierTail(name))
      return makeError("'{0}' cannot be part of a C identifier", name);
    for (StringRef suffix : kSuffixes)
      if (!declared.insert((name + suffix).str()).second)
        return makeError("two functions need the C name {0}{1}; rename one",
                         getEntrySymbol(name), suffix);
  }
  return llvm::Error::success();
}

llvm::Error glu::writeCHeader(ModuleOp source,
                              ArrayRef<CompiledFunction> functions,
                              StringRef target, raw_ostream &os) {
  if (llvm::Error error = verifyNames(functions))
    return error;
  std::string body;
  llvm::raw_string_ostream bodyStream(body);
  SymbolTable symbols(source);
  for (const CompiledFunction &function : functions)
    FunctionWriter(symbols.lookup<FunctionOpInterface>(function.main.name),
                   function, bodyStream)
        .write();

  // Named by its contents, the guard cannot hide a header that differs.
  os << formatv(R"(// Written by glu-compile for the target {0}. Do not edit.
// The calling convention comes first; the functions follow it.

{1}
#ifndef GLU_FUNCTIONS_{2:X-16}
#define GLU_FUNCTIONS_{2:X-16}

#include <string.h>

#ifdef __cplusplus
extern "C" {{
#endif
{3}
#ifdef __cplusplus
}
#endif

#endif
)",
                target, kAbi.substr(kAbi.find("#ifndef")),
                llvm::xxh3_64bits(body), body);
  return llvm::Error::success();
}
