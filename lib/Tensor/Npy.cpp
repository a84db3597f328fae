//===- Npy.cpp - NumPy's .npy files ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Tensor/Npy.h"

#include "glu/Tensor/Errors.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"

using namespace mlir;
using namespace mlir::glu;
using Kind = Encoding::Kind;
namespace endian = llvm::support::endian;

constexpr StringLiteral kMagic = "\x93NUMPY";
constexpr size_t kMaxHeaderBytes = 65535;

constexpr std::pair<StringLiteral, Encoding> kTypeCodes[] = {
    {"b1", {Kind::Bool, 1}},     {"i1", {Kind::Signed, 1}},
    {"i2", {Kind::Signed, 2}},   {"i4", {Kind::Signed, 4}},
    {"i8", {Kind::Signed, 8}},   {"u1", {Kind::Unsigned, 1}},
    {"u2", {Kind::Unsigned, 2}}, {"u4", {Kind::Unsigned, 4}},
    {"u8", {Kind::Unsigned, 8}}, {"f2", {Kind::Float, 2}},
    {"f4", {Kind::Float, 4}},    {"f8", {Kind::Float, 8}},
    {"V2", {Kind::BFloat, 2}}};

namespace {
/// Parses the Python dictionary that describes the array.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  llvm::Expected<StoredTensor> parse() {
    if (!consume("{") || !parseList("}", [&] { return parseEntry(); }) ||
        !text.trim().empty() || !type || !isColumnMajor || !shape)
      return makeError("the .npy header is not that of a plain array");

    StoredTensor tensor{
        {}, *shape, {}, llvm::endianness::native, *isColumnMajor};
    StringRef code = *type;
    if (code.starts_with("<") || code.starts_with(">"))
      tensor.byteOrder = code.front() == '<' ? llvm::endianness::little
                                             : llvm::endianness::big;
    for (auto [known, encoding] : kTypeCodes) {
      if (code.ltrim("<>|=") != known)
        continue;
      tensor.encoding = encoding;
      return tensor;
    }
    std::string printable;
    llvm::raw_string_ostream(printable).write_escaped(code);
    return makeError("the element type '{0}' is not supported; save bools, "
                     "integers or floats of up to 64 bits",
                     printable);
  }

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  /// Items up to `close`, with commas between them and perhaps after the last.
  bool parseList(StringRef close, function_ref<bool()> parseItem) {
    while (!consume(close)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (!consume(quote))
        continue;
      StringRef string;
      std::tie(string, text) = text.split(quote);
      return string;
    }
    return std::nullopt;
  }

  bool parseSize() {
    if (text.consumeInteger(10, shape->emplace_back()))
      return false;
    // Python 2 marked long integers.
    text.consume_front("L");
    return true;
  }

  bool parseEntry() {
    std::optional<StringRef> key = parseString();
    if (!key || !consume(":"))
      return false;
    if (key == "descr") {
      type = parseString();
      return type.has_value();
    }
    if (key == "fortran_order") {
      isColumnMajor = consume("True");
      return *isColumnMajor || consume("False");
    }
    shape.emplace();
    return key == "shape" && consume("(") &&
           parseList(")", [&] { return parseSize(); });
  }

  StringRef text;
  std::optional<StringRef> type;
  std::optional<bool> isColumnMajor;
  std::optional<SmallVector<int64_t>> shape;
};
} // namespace

llvm::Expected<StoredTensor> glu::parseNpy(StringRef contents) {
  if (contents.starts_with("PK"))
    return makeError("this is a zip archive, as .npz and .pt files are; save "
                     "each array with numpy.save");
  if (!contents.consume_front(kMagic))
    return makeError("not a .npy file");
  auto truncated = [] { return makeError("truncated in the .npy header"); };
  // The version, then the header's length in two or four bytes.
  if (contents.size() < 6)
    return truncated();
  unsigned version = uint8_t(contents[0]);
  if (version < 1 || version > 3)
    return makeError("version {0} of the .npy format is not supported",
                     version);
  size_t length = version == 1 ? endian::read16le(contents.data() + 2)
                               : endian::read32le(contents.data() + 2);
  contents = contents.drop_front(version == 1 ? 4 : 6);
  if (length > kMaxHeaderBytes)
    return makeError("the .npy header takes {0} bytes; the limit is {1}",
                     length, kMaxHeaderBytes);
  if (length > contents.size())
    return truncated();

  llvm::Expected<StoredTensor> tensor =
      HeaderParser(contents.take_front(length)).parse();
  if (!tensor)
    return tensor;
  tensor->bytes = contents.drop_front(length);
  if (llvm::Error error = tensor->verify())
    return error;
  return tensor;
}

static void writeHeader(Encoding encoding, ArrayRef<int64_t> shape,
                        raw_ostream &os) {
  const auto *code = llvm::find_if(
      kTypeCodes, [&](const auto &entry) { return entry.second == encoding; });
  std::string header = llvm::formatv(
      "{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3})}",
      llvm::endianness::native == llvm::endianness::little ? '<' : '>',
      code->first, llvm::iterator_range(shape), shape.size() == 1 ? "," : "");
  // The format aligns the elements to 64 bytes.
  size_t prefix = kMagic.size() + 4;
  header.resize(llvm::alignTo(prefix + header.size() + 1, 64) - prefix, ' ');
  header.back() = '\n';
  os << kMagic << '\1' << '\0';
  endian::write<uint16_t>(os, header.size(), llvm::endianness::little);
  os << header;
}

void glu::writeNpy(const HostTensor &tensor, raw_ostream &os) {
  Encoding encoding = *Encoding::get(tensor.getType().getElementType());
  bool widen = encoding.kind == Kind::BFloat;
  writeHeader(widen ? Encoding{Kind::Float, 4} : encoding,
              tensor.getType().getShape(), os);
  if (!widen) {
    os.write(tensor.data(), tensor.getSizeInBytes());
    return;
  }
  for (size_t at = 0; at < tensor.getSizeInBytes(); at += encoding.bytes)
    endian::write<float>(os, encoding.load(tensor.data() + at),
                         llvm::endianness::native);
}
