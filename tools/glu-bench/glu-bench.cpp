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
  explicit GluBlock(const Setup &setup) : copies(setup.copies) {
    compileTime = timeOnce([&] { compile(setup); });

    runOptions.threads = setup.threads;
    for (SmallVector<HostTensor> &weights : copies)
      for (auto [path, type] :
           llvm::zip_equal(setup.weights, argumentTypes.drop_front()))
        weights.push_back(read(path, cast<RankedTensorType>(type)));
    for (ArrayRef<HostTensor> weights : copies)
      copyTime += timeOnce([&] { copyAll(weights); }) / copies.size();
  }

  llvm::json::Object describe() const override {
    size_t scratchBytes =
        invocations.empty() ? 0 : invocations.front().getScratchBytes();
    return llvm::json::Object{
        {"version", "glu-mlir on LLVM " LLVM_VERSION_STRING},
        {"compile_ms", compileTime},
        {"prepare_ms", prepareTime},
        {"copy_ms", copyTime},
        {"scratch_bytes", scratchBytes}};
  }

  void bind(StringRef inputPath, int64_t tokens) override {
    auto inputType = cast<RankedTensorType>(argumentTypes.front());
    HostTensor input =
        read(inputPath, inputType.clone({tokens, inputType.getDimSize(1)}));
    invocations.clear();
    prepareTime = 0;
    for (ArrayRef<HostTensor> weights : copies) {
      SmallVector<HostTensor> arguments = {input};
      llvm::append_range(arguments, weights);
      auto prepare = [&] {
        invocations.push_back(
            exitOnError(executable->bind(arguments, runOptions)));
      };
      prepareTime += timeOnce(prepare) / copies.size();
      runOptions.scratch = invocations.back().getScratch();
      // The peers write every copy's result to one buffer, whose pages exist.
      const HostTensor &result = invocations.back().getResults().front();
      std::fill_n(result.data(), result.getSizeInBytes(), 0);
    }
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

  static HostTensor read(StringRef path, RankedTensorType type) {
    HostTensor tensor = exitOnError(HostTensor::allocate(type));
    readFile(path, {tensor.data(), tensor.getSizeInBytes()});
    return tensor;
  }

  MLIRContext context;
  std::unique_ptr<Executable> executable;
  /// In milliseconds. The last two are means over the copies of the weights,
  /// and both pay for the new pages that they write to.
  double compileTime = 0, prepareTime = 0, copyTime = 0;
  ArrayRef<Type> argumentTypes;
  RunOptions runOptions;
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
