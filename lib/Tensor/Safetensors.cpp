//===- Safetensors.cpp - Files of named tensors ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/Safetensors.h"

#include "glu/Tensor/Errors.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::glu;
namespace json = llvm::json;

/// The format's own limit.
constexpr uint64_t kMaxHeaderBytes = 100'000'000;
/// A header nests three deep. The JSON parser recurses, and has no limit.
constexpr int kMaxNesting = 16;

static bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  bool inString = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxNesting; ++at) {
    char c = text[at];
    if (c == '"')
      inString = !inString;
    else if (inString)
      at += c == '\\';
    else
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
  }
  return depth > kMaxNesting;
}

llvm::Expected<Safetensors> Safetensors::parse(StringRef contents) {
  // The header's length, then a JSON object.
  StringRef rest = contents.substr(sizeof(uint64_t));
  if (!rest.starts_with("{"))
    return makeError("not a safetensors file");
  uint64_t length = llvm::support::endian::read64le(contents.data());
  if (length > kMaxHeaderBytes)
    return makeError("the safetensors header takes {0} bytes; the limit is {1}",
                     length, kMaxHeaderBytes);
  if (length > rest.size())
    return makeError("truncated in the safetensors header");
  StringRef text = rest.take_front(length);
  if (nestsTooDeeply(text))
    return makeError("the safetensors header nests more than {0} deep",
                     kMaxNesting);
  llvm::Expected<json::Value> header = json::parse(text);
  if (!header)
    return makeError("the safetensors header is not JSON: {0}",
                     llvm::toString(header.takeError()));
  json::Object &entries = *header->getAsObject();
  entries.erase("__metadata__");
  return Safetensors(std::move(entries), rest.drop_front(length));
}

SmallVector<StringRef> Safetensors::getNames() const {
  auto names = llvm::to_vector_of<StringRef>(llvm::make_first_range(entries));
  llvm::sort(names);
  return names;
}

static std::optional<Encoding> getEncoding(StringRef type) {
  using Kind = Encoding::Kind;
  return llvm::StringSwitch<std::optional<Encoding>>(type)
      .Case("BOOL", Encoding{Kind::Bool, 1})
      .Case("I8", Encoding{Kind::Signed, 1})
      .Case("I16", Encoding{Kind::Signed, 2})
      .Case("I32", Encoding{Kind::Signed, 4})
      .Case("I64", Encoding{Kind::Signed, 8})
      .Case("U8", Encoding{Kind::Unsigned, 1})
      .Case("U16", Encoding{Kind::Unsigned, 2})
      .Case("U32", Encoding{Kind::Unsigned, 4})
      .Case("U64", Encoding{Kind::Unsigned, 8})
      .Case("BF16", Encoding{Kind::BFloat, 2})
      .Case("F16", Encoding{Kind::Float, 2})
      .Case("F32", Encoding{Kind::Float, 4})
      .Case("F64", Encoding{Kind::Float, 8})
      .Default(std::nullopt);
}

llvm::Expected<StoredTensor> Safetensors::get(StringRef name) const {
  std::string type;
  std::vector<int64_t> shape;
  std::vector<uint64_t> offsets;
  json::Path::Root root("its header entry");
  json::ObjectMapper fields(*entries.get(name), root);
  if (!fields || !fields.map("dtype", type) || !fields.map("shape", shape) ||
      !fields.map("data_offsets", offsets))
    return root.getError();

  std::optional<Encoding> encoding = getEncoding(type);
  if (!encoding)
    return makeError("the element type {0} is not supported",
                     json::Value(type));
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    return makeError("data_offsets is not a start and an end");
  if (offsets[1] > data.size())
    return makeError("truncated: it ends at byte {0} of {1}", offsets[1],
                     data.size());
  StoredTensor tensor{*encoding, llvm::to_vector(shape),
                      data.slice(offsets[0], offsets[1])};
  if (llvm::Error error = tensor.verify())
    return error;
  return tensor;
}
