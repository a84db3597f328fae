//===- Serve.h - The worker's side of the benchmark -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// glu_bench/worker.py describes the protocol.

#ifndef GLU_TOOLS_GLU_BENCH_SERVE_H
#define GLU_TOOLS_GLU_BENCH_SERVE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/JSON.h"

#include <memory>
#include <string>
#include <vector>

namespace mlir::glu {

/// The driver's first message.
struct Setup {
  int64_t width;
  int64_t hidden;
  /// Both are 0 unless the block is a mixture.
  int64_t experts;
  int64_t choices;
  std::string type;
  int64_t threads;
  int64_t copies;
  /// The files of the gate, value and down matrices. Quantized ones have two
  /// each: the codes, then the scales. Expert `e` starts at row `e` of each.
  std::vector<std::string> weights;
  /// The MLIR text that glu compiles.
  std::string program;
  /// Whether glu may pack the weights before the timing.
  bool prepare;
  /// Whether it may pack floats into fewer bytes.
  bool compact;
  /// Whether the inputs of quantized weights may be rounded to 8 bits.
  bool roundActivations;
  /// The CPU that glu compiles for.
  std::string target;
};

/// A feed-forward block with several equal copies of its weights.
class TimedBlock {
public:
  virtual ~TimedBlock() = default;

  /// What to record beside the times; it holds at least a "version".
  virtual llvm::json::Object describe() const = 0;
  /// Reads the input and does all that depends on the number of tokens.
  virtual void bind(llvm::StringRef inputPath, int64_t tokens) = 0;
  /// Of a mixture: sets the tokens' chosen experts (i64) and their weights
  /// (f32) for the next runs.
  virtual void route(llvm::StringRef experts, llvm::StringRef weights);
  /// Computes the output from one copy of the weights.
  virtual void run(int64_t copy) = 0;
  /// The bytes that the last run computed.
  virtual llvm::StringRef getOutput() const = 0;
};

/// A worker that cannot go on exits, and its last line says why.
extern const llvm::ExitOnError exitOnError;

/// Fills `buffer` from a file, starting at the byte `offset`.
void readFile(llvm::StringRef path, llvm::MutableArrayRef<char> buffer,
              size_t offset = 0);

/// Answers the driver until it closes the standard input.
void serve(llvm::function_ref<std::unique_ptr<TimedBlock>(const Setup &)> load);

} // namespace mlir::glu

#endif // GLU_TOOLS_GLU_BENCH_SERVE_H
