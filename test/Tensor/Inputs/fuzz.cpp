//===- fuzz.cpp - A libFuzzer target for tensor files ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/Npy.h"
#include "glu/Tensor/Safetensors.h"
#include "glu/Tensor/Values.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::glu;

/// Whatever parses must convert or be refused, and survive being written.
static void use(llvm::Expected<StoredTensor> stored) {
  if (!stored)
    return llvm::consumeError(stored.takeError());
  MLIRContext context(MLIRContext::Threading::DISABLED);
  Builder b(&context);
  for (Type element : std::initializer_list<Type>{
           b.getF32Type(), b.getBF16Type(), b.getF16Type(), b.getI64Type(),
           b.getI1Type()}) {
    auto type = RankedTensorType::get(stored->shape, element);
    llvm::Expected<HostTensor> tensor =
        stored->convert(type, Buffer::Placement::Guarded);
    if (!tensor) {
      llvm::consumeError(tensor.takeError());
      continue;
    }
    std::string file;
    llvm::raw_string_ostream os(file);
    writeNpy(*tensor, os);
    HostTensor again =
        llvm::cantFail(llvm::cantFail(parseNpy(file))
                           .convert(type, Buffer::Placement::Guarded));
    if (compare(again, *tensor).error != 0)
      std::abort();
  }
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef contents(reinterpret_cast<const char *>(data), size);
  use(parseNpy(contents));
  if (std::optional<Safetensors> file =
          llvm::expectedToStdOptional(Safetensors::parse(contents)))
    for (StringRef name : file->getNames())
      use(file->get(name));
  return 0;
}
