//===- glu-bench.cpp - The benchmark's glu worker -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Compiles the program that the driver in glu_bench/ sends, and times it on
// request. `tools/dev bench` runs the whole benchmark.

#include "Serve.h"

#include "glu/Benchmark/Roofline.h"
#include "glu/Benchmark/Timing.h"
#include "glu/Compiler/Executable.h"
#include "glu/Compiler/Registration.h"
#include "glu/Runtime/Threads.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/InitLLVM.h"

using namespace mlir;
using namespace mlir::glu;
namespace cl = llvm::cl;

static double timeOnce(function_ref<void()> work) {
  return timeCalls(/*budget=*/0, /*minCalls=*/1, work).front();
}

static void copyAll(ArrayRef<HostTensor> tensors) {
  for (const HostTensor &tensor : tensors) {
    HostTensor copy = exitOnError(HostTensor::allocate(tensor.getType()));
    std::copy_n(tensor.data(), tensor.getSizeInBytes(), copy.data());
  }
}

namespace {

class GluBlock : public TimedBlock {
public:
  explicit GluBlock(const Setup &setup) : inputCount(setup.experts ? 3 : 1) {
    compileTime = timeOnce([&] { compile(setup); });

    runOptions.threads = setup.threads;
    copies.assign(setup.copies, allocateInputs(/*tokens=*/1));
    for (SmallVector<HostTensor> &arguments : copies)
      for (auto [path, type] :
           llvm::zip_equal(setup.weights, argumentTypes.drop_front(inputCount)))
        arguments.push_back(readWeight(path, cast<RankedTensorType>(type)));
    for (ArrayRef<HostTensor> arguments : copies)
      copyTime = std::min(copyTime, timeOnce([&] { copyAll(arguments); }));
    for (SmallVector<HostTensor> &arguments : copies) {
      SmallVector<HostTensor> prepared;
      auto prepare = [&] {
        prepared = exitOnError(executable->prepare(arguments, runOptions));
      };
      prepareTime = std::min(prepareTime, timeOnce(prepare));
      arguments = prepared;
    }
  }

  llvm::json::Object describe() const override {
    size_t scratchBytes =
        invocations.empty() ? 0 : invocations.front().getScratchBytes();
    llvm::json::Object facts{
        {"version", "glu-mlir on LLVM " LLVM_VERSION_STRING},
        {"compile_ms", compileTime},
        {"scratch_bytes", scratchBytes}};
    if (!copies.empty()) {
      facts["prepare_ms"] = prepareTime;
      facts["copy_ms"] = copyTime;
    }
    return facts;
  }

  void bind(StringRef inputPath, int64_t tokens) override {
    inputs = allocateInputs(tokens);
    readFile(inputPath, {inputs[0].data(), inputs[0].getSizeInBytes()});
    invocations.clear();
    for (SmallVector<HostTensor> &arguments : copies) {
      llvm::copy(inputs, arguments.begin());
      invocations.push_back(
          exitOnError(executable->bindPrepared(arguments, runOptions)));
      runOptions.scratch = invocations.back().getScratch();
      // The peers write every copy's result to one buffer, whose pages exist.
      const HostTensor &result = invocations.back().getResults().front();
      std::fill_n(result.data(), result.getSizeInBytes(), 0);
    }
  }

  void route(StringRef experts, StringRef weights) override {
    llvm::copy(experts, inputs[1].data());
    llvm::copy(weights, inputs[2].data());
  }

  void run(int64_t copy) override {
    exitOnError(invocations[copy].run());
    lastCopy = copy;
  }

  StringRef getOutput() const override {
    const HostTensor &output = invocations[lastCopy].getResults().front();
    return {output.data(), output.getSizeInBytes()};
  }

private:
  void compile(const Setup &setup) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);

    CompileOptions options;
    options.prepareWeights = setup.prepare;
    options.compactWeights = setup.compact;
    options.target = setup.target;
    if (setup.roundActivations)
      options.activations = Activations::Int8;
    auto module = parseSourceString<ModuleOp>(setup.program, &context);
    if (module)
      executable = Executable::compile(*module, options);
    // The diagnostic that was just printed is the worker's last word.
    if (!executable)
      std::exit(EXIT_FAILURE);
    argumentTypes = module->lookupSymbol<FunctionOpInterface>(options.entry)
                        .getArgumentTypes();
  }

  SmallVector<HostTensor> allocateInputs(int64_t tokens) const {
    return llvm::map_to_vector(
        argumentTypes.take_front(inputCount), [&](Type type) {
          auto rows = cast<RankedTensorType>(type);
          return exitOnError(
              HostTensor::allocate(rows.clone({tokens, rows.getDimSize(1)})));
        });
  }

  static HostTensor readWeight(StringRef path, RankedTensorType type) {
    HostTensor tensor = exitOnError(HostTensor::allocate(type));
    size_t experts = type.getRank() == 3 ? type.getDimSize(0) : 1;
    size_t bytes = tensor.getSizeInBytes() / experts;
    size_t rowBytes = bytes / type.getDimSize(type.getRank() - 2);
    for (size_t expert : llvm::seq(experts))
      readFile(path, {tensor.data() + expert * bytes, bytes},
               expert * rowBytes);
    return tensor;
  }

  /// The arguments before the weights: the tokens, and any routing.
  const size_t inputCount;
  MLIRContext context;
  std::unique_ptr<Executable> executable;
  /// In milliseconds. The last two are the best over the copies of the weights,
  /// and both pay for the new pages that they write to.
  double compileTime = 0, prepareTime = INFINITY, copyTime = INFINITY;
  ArrayRef<Type> argumentTypes;
  RunOptions runOptions;
  SmallVector<HostTensor> inputs;
  /// The prepared arguments of each copy.
  std::vector<SmallVector<HostTensor>> copies;
  std::vector<Invocation> invocations;
  int64_t lastCopy = 0;
};

} // namespace

static void printRoofline(unsigned threads) {
  Roofline roofline = measureRoofline(threads);
  llvm::json::Value figures =
      llvm::json::Object{{"bytes_per_second", roofline.bytesPerSecond},
                         {"bf16_per_second", roofline.bf16OperationsPerSecond},
                         {"f32_per_second", roofline.f32OperationsPerSecond},
                         {"int8_per_second", roofline.int8OperationsPerSecond},
                         {"cold_bytes", getColdBytes()}};
  llvm::outs() << figures << '\n';
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  // libLLVM has an option of this name, for its link-time optimizer.
  if (cl::Option *taken = cl::getRegisteredOptions().lookup("threads"))
    taken->removeArgument();
  cl::OptionCategory category("glu-bench options");
  cl::opt<bool> roofline(
      "roofline", cl::cat(category),
      cl::desc("Print this machine's read bandwidth and peak rates as JSON"));
  cl::opt<unsigned> threads("threads", cl::init(1), cl::cat(category),
                            cl::desc("The threads for --roofline (1)"));
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(
      argc, argv, "The worker that `tools/dev bench` times glu with\n");

  if (threads < 1 || threads > getAvailableThreads())
    exitOnError(llvm::createStringError("--threads must be from 1 to " +
                                        Twine(getAvailableThreads())));
  if (roofline)
    printRoofline(threads);
  else
    serve([](const Setup &setup) { return std::make_unique<GluBlock>(setup); });
}
