//===- glu-bench-onednn.cpp - The benchmark's oneDNN worker ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// SwiGLU as three matmuls on weights in the layout that oneDNN asks for. The
// activation and the product are post-ops of the gate's matmul.

#include "Serve.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <oneapi/dnnl/dnnl.hpp>

using namespace mlir::glu;
using dnnl::memory;
using Format = memory::format_tag;

namespace {

/// One matmul, with its arguments for each copy of the weights.
struct Stage {
  dnnl::matmul matmul;
  std::vector<memory> packedWeights;
  std::vector<std::unordered_map<int, memory>> arguments;
  std::string implementation;
};

class OneDnnBlock : public TimedBlock {
public:
  explicit OneDnnBlock(const Setup &setup)
      : setup(setup), type(llvm::StringSwitch<memory::data_type>(setup.type)
                               .Case("f32", memory::data_type::f32)
                               .Case("bf16", memory::data_type::bf16)
                               .Case("f16", memory::data_type::f16)
                               .Default(memory::data_type::undef)) {}

  llvm::json::Object describe() const override {
    const dnnl::version_t *version = dnnl::version();
    return llvm::json::Object{
        {"version", llvm::formatv("oneDNN {0}.{1}.{2}", version->major,
                                  version->minor, version->patch)},
        {"implementation", gate.implementation}};
  }

  void bind(llvm::StringRef inputPath, int64_t tokens) override {
    memory input = read(inputPath, {tokens, setup.width}, Format::ab);
    memory values = allocate({tokens, setup.hidden}, Format::ab);
    memory hidden = allocate({tokens, setup.hidden}, Format::ab);
    output = allocate({tokens, setup.width}, Format::ab);

    dnnl::post_ops swiglu;
    swiglu.append_eltwise(dnnl::algorithm::eltwise_swish, 1, 0);
    swiglu.append_binary(dnnl::algorithm::binary_mul, values.get_desc());

    plan(gate, input, setup.weights.at(0), hidden, swiglu);
    plan(value, input, setup.weights.at(1), values, {});
    plan(down, hidden, setup.weights.at(2), output, {});
    for (auto &arguments : gate.arguments)
      arguments[DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1] = values;
  }

  void run(int64_t copy) override {
    for (Stage *stage : {&value, &gate, &down})
      stage->matmul.execute(stream, stage->arguments[copy]);
    stream.wait();
  }

  llvm::StringRef getOutput() const override {
    return {static_cast<char *>(output.get_data_handle()),
            output.get_desc().get_size()};
  }

private:
  memory allocate(const memory::dims &dims, Format format) const {
    return memory({dims, type, format}, engine);
  }

  memory read(llvm::StringRef path, const memory::dims &dims,
              Format format) const {
    memory matrix = allocate(dims, format);
    readFile(path, {static_cast<char *>(matrix.get_data_handle()),
                    matrix.get_desc().get_size()});
    return matrix;
  }

  /// Makes `stage` compute `result` from `input` and an [out, in] matrix.
  void plan(Stage &stage, const memory &input, llvm::StringRef weightPath,
            const memory &result, const dnnl::post_ops &postOps) {
    memory::dims dims = {input.get_desc().get_dims()[1],
                         result.get_desc().get_dims()[1]};
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(postOps);
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    dnnl::matmul::primitive_desc descriptor(engine, input.get_desc(),
                                            {dims, type, Format::any},
                                            result.get_desc(), attributes);
    stage.matmul = dnnl::matmul(descriptor);
    stage.implementation = descriptor.impl_info_str();
    stage.arguments.clear();
    pack(stage.packedWeights, weightPath, descriptor.weights_desc());

    memory scratchpad(descriptor.scratchpad_desc(), engine);
    for (const memory &weights : stage.packedWeights)
      stage.arguments.push_back({{DNNL_ARG_SRC, input},
                                 {DNNL_ARG_WEIGHTS, weights},
                                 {DNNL_ARG_DST, result},
                                 {DNNL_ARG_SCRATCHPAD, scratchpad}});
  }

  /// Brings `copies` into `layout`, which may change with the token count.
  void pack(std::vector<memory> &copies, llvm::StringRef path,
            const memory::desc &layout) {
    if (!copies.empty() && copies.front().get_desc() == layout)
      return;
    copies.clear();
    memory plain = read(path, layout.get_dims(), Format::ba);
    for (int64_t copy = 0; copy < setup.copies; ++copy) {
      memory &packed = copies.emplace_back(layout, engine);
      dnnl::reorder(plain, packed).execute(stream, plain, packed);
    }
    stream.wait();
  }

  Setup setup;
  memory::data_type type;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  Stage gate, value, down;
  memory output;
};

} // namespace

int main() {
  try {
    serve([](const Setup &setup) {
      return std::make_unique<OneDnnBlock>(setup);
    });
  } catch (const dnnl::error &error) {
    exitOnError(llvm::createStringError(error.what()));
  }
}
