//===- glu-run.cpp - Compile, run, check and time a function --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Arguments.h"
#include "glu/Runner/Files.h"
#include "glu/Runner/Measurement.h"
#include "glu/Runner/Reference.h"
#include "glu/Runner/Tool.h"
#include "glu/Runner/Tuner.h"
#include "glu/Runtime/Threads.h"
#include "glu/Tensor/Errors.h"
#include "glu/Tensor/Npy.h"
#include "glu/Tensor/Values.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/WithColor.h"

#include <chrono>

using namespace mlir;
using namespace mlir::glu;
using llvm::Error;
using llvm::Expected;
namespace cl = llvm::cl;

constexpr int64_t kMaxThreads = 1024;

namespace {
struct Flags {
  cl::OptionCategory category{"glu-run options"};
  cl::cat own{category};

  cl::opt<std::string> program{
      cl::Positional, cl::Required, own,
      cl::desc("<MLIR text or bytecode, or - for standard input>")};
  cl::opt<std::string> entry{
      "entry", own, cl::value_desc("name"),
      cl::desc("The function to run (main, or the only public one)")};
  cl::list<std::string> inputs{
      "input", own, cl::value_desc("x.npy"),
      cl::desc("The next argument that --weights does not give")};
  cl::list<std::string> outputs{"output", own, cl::value_desc("y.npy"),
                                cl::desc("Where to write the next result")};
  cl::list<std::string> weights{
      "weights", own, cl::value_desc("w.safetensors"),
      cl::desc("Arguments by their glu.name attribute, or as arg0, arg1, ...")};
  cl::opt<std::string> weightPrefix{
      "weights-prefix", own, cl::value_desc("text"),
      cl::desc("What comes before those names in the file")};
  cl::opt<int64_t> threads{
      "threads", own, cl::init(std::min(getAvailableThreads(), kMaxThreads)),
      cl::value_desc("n"),
      cl::desc("How many threads to use (all processors)")};
  cl::opt<std::string> target{
      "target", own, cl::init("native"), cl::value_desc("name"),
      cl::desc("An LLVM CPU name such as x86-64-v3, sm_80 or sm_90a (native)")};
  cl::opt<bool> prepare{
      "prepare", own,
      cl::desc(
          "Pack the weights before the run (on with --benchmark and --tune)")};
  cl::opt<bool> compact{
      "compact", own, cl::init(true),
      cl::desc("Prepare floats in fewer bytes where that loses nothing (on)")};
  cl::opt<Activations> activations{
      "activations", own, cl::init(Activations::Float),
      cl::desc(
          "What the inputs of quantized weights may be rounded to (float)"),
      getActivationsValues()};
  cl::opt<bool> check{"check", own,
                      cl::desc("Compare with the unfused program in f64")};
  cl::opt<double> tolerance{
      "tolerance", own, cl::value_desc("error"),
      cl::desc("The error that --check allows (by the program's types)")};
  cl::opt<std::string> benchmark{
      "benchmark", own, cl::value_desc("report.json"),
      cl::desc("Time the function and write a report")};
  cl::opt<std::string> tune{
      "tune", own, cl::ValueOptional, cl::value_desc("tuned.mlir"),
      cl::desc("Search for faster schedules, and write the program with them")};
  cl::opt<int64_t> tokens{"tokens", own, cl::init(32), cl::value_desc("n"),
                          cl::desc("Each dynamic size of a random input (32)")};
  cl::opt<uint64_t> seed{"seed", own, cl::value_desc("n"),
                         cl::desc("The seed of random inputs (0)")};
  cl::opt<bool> remarks{
      "remarks", own, cl::desc("Say what was fused, and what was not and why")};
  cl::opt<bool> guardPages{"guard-pages", own, cl::Hidden,
                           cl::desc("End each tensor at a page that faults")};

  bool isTuning() const { return tune.getNumOccurrences() > 0; }
};
} // namespace

static Error verify(const Flags &flags) {
  if (flags.threads < 1 || flags.threads > kMaxThreads)
    return makeError("--threads must be from 1 to {0}", kMaxThreads);
  if (flags.tokens < 0)
    return makeError("--tokens must not be negative");
  if (flags.tokens.getNumOccurrences() && !flags.inputs.empty())
    return makeError("--tokens is for random inputs, but --input is given");
  if (flags.tolerance.getNumOccurrences() &&
      !(flags.check && flags.tolerance >= 0))
    return makeError("--tolerance needs --check, and must not be negative");
  bool runs = !flags.outputs.empty() || flags.check || !flags.benchmark.empty();
  if (flags.isTuning() &&
      (runs || !flags.inputs.empty() || !flags.weights.empty()))
    return makeError("--tune makes its own inputs and only writes the program; "
                     "run that afterwards");
  if (flags.isTuning() &&
      (GpuTarget::isGpuName(flags.target) || flags.tokens == 0))
    return makeError("--tune needs a CPU target and at least one token");
  if (!runs && !flags.isTuning())
    return makeError(
        "nothing to do: give --output, --check, --benchmark or --tune");
  return Error::success();
}

static ArgumentSources getSources(const Flags &flags) {
  ArgumentSources sources;
  sources.weightFiles.assign(flags.weights.begin(), flags.weights.end());
  sources.weightPrefix = flags.weightPrefix;
  sources.inputFiles.assign(flags.inputs.begin(), flags.inputs.end());
  sources.dynamicSize = flags.tokens;
  if (flags.check || !flags.benchmark.empty())
    sources.seed = flags.seed;
  return sources;
}

static CompileOptions getCompileOptions(const Flags &flags,
                                        func::FuncOp entry) {
  CompileOptions options;
  options.entry = entry.getName();
  options.target = flags.target;
  options.compactWeights = flags.compact;
  options.activations = flags.activations;
  options.prepareWeights = flags.prepare.getNumOccurrences()
                               ? flags.prepare
                               : !flags.benchmark.empty() || flags.isTuning();
  return options;
}

static Error check(const Flags &flags, func::FuncOp entry,
                   ArrayRef<HostTensor> arguments,
                   ArrayRef<HostTensor> results) {
  Expected<Reference> reference = computeReference(entry, arguments);
  if (!reference)
    return reference.takeError();
  // Rounding to int8 loses about as much as rounding to bf16.
  if (flags.activations == Activations::Int8)
    reference->precision = BFloat16Type::get(entry.getContext());
  double tolerance = flags.tolerance.getNumOccurrences()
                         ? flags.tolerance
                         : reference->getTolerance();
  for (auto [index, result, wanted] :
       llvm::enumerate(results, reference->results)) {
    if (result.getType().getShape() != wanted.getType().getShape())
      return makeError(
          "check failed: result {0} is a {1}, but the reference is a {2}",
          index, result.getType(), wanted.getType());
    Difference difference = compare(result, wanted);
    std::string summary = llvm::formatv(
        "result {0} has error {1:e1} against f64; the tolerance is {2:e1}",
        index, difference.error, tolerance);
    if (!(difference.error <= tolerance))
      return makeError(
          "check failed: {0}; element {1} is {2:e} and should be {3:e}",
          summary, difference.index, difference.value, difference.reference);
    llvm::outs() << "check passed: " << summary << '\n';
    if (difference.finiteCount == 0 && result.getSizeInBytes() > 0)
      llvm::WithColor::warning()
          << "result " << index
          << " has no finite element, so this shows little\n";
  }
  return Error::success();
}

static void report(const Measurement &time, double compileMilliseconds,
                   int64_t threads, raw_ostream &file) {
  llvm::json::Object figures{{"median_ms", time.medianMilliseconds},
                             {"compile_ms", compileMilliseconds},
                             {"runs", time.runs},
                             {"threads", threads},
                             {"weight_copies", time.copies}};
  llvm::outs() << llvm::formatv("compiled in {0:f0} ms\nran in {1:f3} ms on "
                                "{2} thread(s), the median of {3} runs\n",
                                compileMilliseconds, time.medianMilliseconds,
                                threads, time.runs);
  if (std::optional<double> roofline = time.rooflineMilliseconds) {
    double share = *roofline / time.medianMilliseconds;
    figures["roofline_ms"] = *roofline;
    figures["roofline_share"] = share;
    if (time.expertsTouched > 0)
      figures["experts_touched"] = time.expertsTouched;
    llvm::outs() << llvm::formatv(
        "that is {0:p0} of the roofline ({1:f3} ms), with cold weights\n",
        share, *roofline);
  }
  file << llvm::formatv("{0:2}\n", llvm::json::Value(std::move(figures)));
}

static Error run(const Flags &flags, func::FuncOp entry) {
  if (!flags.outputs.empty() && flags.outputs.size() != entry.getNumResults())
    return makeError("@{0} needs {1} output file(s), but got {2}",
                     entry.getName(), entry.getNumResults(),
                     flags.outputs.size());
  // Opened first, so that a wrong path costs no time.
  OutputFiles files;
  SmallVector<raw_ostream *> outputs;
  for (StringRef path : flags.outputs)
    if (Error error = files.add(path).moveInto(outputs.emplace_back()))
      return error;
  raw_ostream *reportFile = nullptr;
  if (!flags.benchmark.empty())
    if (Error error = files.add(flags.benchmark).moveInto(reportFile))
      return error;

  RunOptions options;
  options.threads = flags.threads;
  if (flags.guardPages)
    options.placement = Buffer::Placement::Guarded;
  auto arguments = loadArguments(entry, getSources(flags), options.placement);
  if (!arguments)
    return arguments.takeError();

  auto start = std::chrono::steady_clock::now();
  std::unique_ptr<Executable> executable = Executable::compile(
      entry->getParentOfType<ModuleOp>(), getCompileOptions(flags, entry));
  std::chrono::duration<double, std::milli> compileTime =
      std::chrono::steady_clock::now() - start;
  if (!executable)
    return makeDiagnosedError();

  Expected<Invocation> invocation = executable->bind(*arguments, options);
  if (Error error = invocation ? invocation->run() : invocation.takeError())
    return error;
  if (flags.check)
    if (Error error = check(flags, entry, *arguments, invocation->getResults()))
      return error;
  if (reportFile) {
    Expected<Measurement> time =
        measure(entry, *executable, *arguments, options);
    if (!time)
      return time.takeError();
    report(*time, compileTime.count(), options.threads, *reportFile);
  }
  for (auto [result, output] : llvm::zip(invocation->getResults(), outputs))
    writeNpy(result, *output);
  return files.commit();
}

static Error tune(const Flags &flags, func::FuncOp entry) {
  OutputFiles files;
  raw_ostream *output = &llvm::outs();
  if (!flags.tune.empty())
    if (Error error = files.add(flags.tune).moveInto(output))
      return error;

  TuneOptions options{getCompileOptions(flags, entry), {}, std::nullopt};
  options.run.threads = flags.threads;
  if (flags.tokens.getNumOccurrences())
    options.tokens = flags.tokens;
  if (Error error = tuneSchedules(entry, options, llvm::errs()))
    return error;
  *output << entry->getParentOfType<ModuleOp>() << '\n';
  return files.commit();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  // libLLVM has an option of this name, for its link-time optimizer.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  Flags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(argc, argv, "Compiles a function and runs it\n");

  if (Error error = verify(flags))
    return finishTool(std::move(error));
  return finishTool(
      withModule(flags.program, flags.remarks, [&](ModuleOp module) -> Error {
        Expected<func::FuncOp> entry = findEntry(module, flags.entry);
        if (!entry)
          return llvm::createFileError(flags.program, entry.takeError());
        return flags.isTuning() ? tune(flags, *entry) : run(flags, *entry);
      }));
}
