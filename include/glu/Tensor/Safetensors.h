//===- Safetensors.h - Files of named tensors -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef GLU_TENSOR_SAFETENSORS_H
#define GLU_TENSOR_SAFETENSORS_H

#include "glu/Tensor/StoredTensor.h"
#include "llvm/Support/JSON.h"

namespace mlir::glu {

/// A safetensors file, whose contents the caller keeps alive. An entry is
/// checked when it is asked for, so unused ones may be of any type.
class Safetensors {
public:
  static llvm::Expected<Safetensors> parse(StringRef contents);

  /// In alphabetical order.
  SmallVector<StringRef> getNames() const;
  bool contains(StringRef name) const { return entries.get(name); }
  /// The tensor of a name that the file contains.
  llvm::Expected<StoredTensor> get(StringRef name) const;

private:
  Safetensors(llvm::json::Object entries, StringRef data)
      : entries(std::move(entries)), data(data) {}

  llvm::json::Object entries;
  StringRef data;
};

} // namespace mlir::glu

#endif // GLU_TENSOR_SAFETENSORS_H
