//===- glu-compile.cpp - Compile ahead of time, for C programs ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/AheadOfTime/CHeader.h"
#include "glu/AheadOfTime/SharedLibrary.h"
#include "glu/Compiler/ObjectCode.h"
#include "glu/Conversion/Passes.h"
#include "glu/Runner/Files.h"
#include "glu/Runner/Tool.h"
#include "glu/Tensor/Errors.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::glu;
using llvm::Error;
using llvm::Expected;
namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;

namespace {
enum class Emit { LLVM, Assembly, Ptx, Object, SharedLibrary };

struct Flags {
  cl::OptionCategory category{"glu-compile options"};
  cl::cat own{category};

  cl::opt<std::string> program{
      cl::Positional, cl::Required, own,
      cl::desc("<MLIR text or bytecode, or - for standard input>")};
  cl::opt<std::string> output{
      "o", own, cl::init("-"), cl::value_desc("file"),
      cl::desc("Where to write the code (standard output, if it is text)")};
  cl::opt<Emit> emit{
      "emit", own, cl::init(Emit::Object), cl::desc("What to write (obj)"),
      cl::values(
          clEnumValN(Emit::LLVM, "llvm", "Optimized LLVM IR"),
          clEnumValN(Emit::Assembly, "asm", "Assembly"),
          clEnumValN(Emit::Ptx, "ptx", "The kernels of a GPU target"),
          clEnumValN(Emit::Object, "obj", "An object file and a C header"),
          clEnumValN(Emit::SharedLibrary, "so",
                     "A shared library and a C header"))};
  cl::opt<std::string> target{
      "target", own, cl::init("native"), cl::value_desc("name"),
      cl::desc("An LLVM CPU name such as x86-64-v3, sm_80 or sm_90a (native)")};
  cl::opt<std::string> entry{
      "entry", own, cl::value_desc("name"),
      cl::desc("The function to compile (all public ones)")};
  cl::opt<std::string> name{
      "name", own, cl::value_desc("name"),
      cl::desc("Call the function glu_NAME in C (by its own name)")};
  cl::opt<bool> prepare{"prepare", own,
                        cl::desc("Add a function that packs the weights once")};
  cl::opt<bool> compact{
      "compact", own, cl::init(true),
      cl::desc("Prepare floats in fewer bytes where that loses nothing (on)")};
  cl::opt<Activations> activations{
      "activations", own, cl::init(Activations::Float),
      cl::desc(
          "What the inputs of quantized weights may be rounded to (float)"),
      getActivationsValues()};
  cl::opt<std::string> compiler{
      "cc", own, cl::value_desc("program"),
      cl::desc("The C compiler that links a shared library (cc, or clang for "
               "another architecture)")};
  cl::opt<bool> remarks{
      "remarks", own, cl::desc("Say what was fused, and what was not and why")};

  bool hasHeader() const {
    return emit == Emit::Object || emit == Emit::SharedLibrary;
  }
};
} // namespace

static Error verify(const Flags &flags) {
  if (flags.name != toIdentifierTail(flags.name))
    return makeError("--name may have only letters, digits and underscores");
  if (!flags.compiler.empty() && flags.emit != Emit::SharedLibrary)
    return makeError("--cc needs --emit=so");
  if (flags.emit == Emit::Ptx && !GpuTarget::isGpuName(flags.target))
    return makeError("--emit=ptx needs --target=sm_80 or --target=sm_90a");
  bool isFile = fs::exists(flags.output) ? fs::is_regular_file(flags.output)
                                         : flags.output != "-";
  if (flags.hasHeader() && !isFile)
    return makeError("-o must name a file, as the header goes beside it");
  if (fs::equivalent(flags.program, flags.output))
    return makeError("-o names the input file");
  return Error::success();
}

/// Gives the functions to compile names that fit C, and returns the entry's.
static Expected<std::string> rename(const Flags &flags, ModuleOp module) {
  auto functions = llvm::filter_to_vector(
      module.getOps<FunctionOpInterface>(), [&](FunctionOpInterface function) {
        return flags.entry.empty() ? function.isPublic()
                                   : function.getName() == flags.entry;
      });
  if (!flags.name.empty() && functions.size() > 1)
    return makeError("--name is for one function; choose it with --entry");

  SymbolTable symbols(module);
  std::string entry = flags.entry;
  for (FunctionOpInterface function : functions) {
    std::string name = flags.name.empty() ? toIdentifierTail(function.getName())
                                          : flags.name.getValue();
    if (name != function.getName() &&
        (symbols.lookup(name) || failed(symbols.rename(function, name)))) {
      emitError(function.getLoc())
          << "cannot call this function " << name
          << ", as that name is taken; choose another with --name";
      return makeDiagnosedError();
    }
    if (!entry.empty())
      entry = name;
  }
  return entry;
}

/// It lies in lib/, beside this program's bin/.
static std::string findCudaRuntime() {
  SmallString<128> path(fs::getMainExecutable(
      "glu-compile", reinterpret_cast<void *>(findCudaRuntime)));
  llvm::sys::path::remove_filename(path);
  llvm::sys::path::append(path, "..", "lib", "libGluCudaRuntime.a");
  return std::string(path);
}

static Expected<std::unique_ptr<llvm::MemoryBuffer>>
emit(const Flags &flags, const LoweredModule &lowered) {
  if (flags.emit == Emit::Ptx)
    return llvm::MemoryBuffer::getMemBuffer(getEmbeddedPtx(*lowered.module));
  CodeFormat format = flags.emit == Emit::LLVM       ? CodeFormat::LLVMIR
                      : flags.emit == Emit::Assembly ? CodeFormat::Assembly
                                                     : CodeFormat::Object;
  const CpuTarget &host = lowered.target.getHost();
  auto code = emitCode(*lowered.module, host, format);
  if (!code)
    return makeDiagnosedError();
  if (flags.emit != Emit::SharedLibrary)
    return code;
  LinkOptions link{host.triple, flags.compiler, /*archives=*/{}};
  if (lowered.target.getDevice() == Device::Cuda)
    link.archives.push_back(findCudaRuntime());
  return linkSharedLibrary(code->getBuffer(), link);
}

static Error compile(const Flags &flags, ModuleOp module) {
  // Opened first, so that a wrong path costs no time.
  OutputFiles files;
  raw_ostream *output = &llvm::outs(), *header = nullptr;
  if (flags.output != "-")
    if (Error error = files.add(flags.output).moveInto(output))
      return error;
  if (flags.hasHeader()) {
    SmallString<128> path(flags.output.getValue());
    llvm::sys::path::replace_extension(path, "h");
    if (Error error = files.add(path).moveInto(header))
      return error;
  }

  CompileOptions options;
  options.target = flags.target;
  options.compactWeights = flags.compact;
  options.activations = flags.activations;
  options.prepareWeights = flags.prepare;
  if (Error error = rename(flags, module).moveInto(options.entry))
    return error;
  FailureOr<LoweredModule> lowered = lower(module, options);
  if (failed(lowered))
    return makeDiagnosedError();
  if (header)
    if (Error error =
            writeCHeader(module, lowered->functions, flags.target, *header))
      return error;
  auto code = emit(flags, *lowered);
  if (!code)
    return code.takeError();
  *output << (*code)->getBuffer();
  return files.commit();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles functions for a C program to call\n");
  if (Error error = verify(flags))
    return finishTool(std::move(error));
  return finishTool(
      withModule(flags.program, flags.remarks,
                 [&](ModuleOp module) { return compile(flags, module); }));
}
