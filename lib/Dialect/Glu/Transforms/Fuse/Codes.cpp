//===- Codes.cpp - What a function of one byte takes it for ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::glu;

/// For each byte or code, its number, unless the program leaves that undefined.
using Numbers = SmallVector<std::optional<double>, 0>;

constexpr int kBytes = 256, kMaxZero = 256;

static Numbers getNumbers(DenseElementsAttr attr) {
  Numbers numbers;
  if (!attr)
    return numbers;
  if (isKernelType(attr.getElementType()))
    for (const APFloat &number : attr.getValues<APFloat>())
      numbers.push_back(number.convertToDouble());
  else if (attr.getElementType().isIntOrIndex())
    for (const APInt &number : attr.getValues<APInt>())
      numbers.push_back(number.signedRoundToDouble());
  return numbers;
}

/// Empty if `number` does not fold.
static Numbers tabulate(Formula &formula, Value number, Value byte) {
  if (auto lookup = number.getDefiningOp<tensor::ExtractOp>()) {
    DenseElementsAttr table;
    matchPattern(lookup.getTensor(), m_Constant(&table));
    Numbers entries = getNumbers(table);
    Numbers numbers = tabulate(formula, lookup.getIndices()[0], byte);
    for (std::optional<double> &index : numbers)
      index = index && *index >= 0 && *index < double(entries.size())
                  ? entries[size_t(*index)]
                  : std::nullopt;
    return numbers;
  }
  auto bytes = llvm::map_to_vector(llvm::seq(kBytes), [&](int value) {
    return APInt(8, value).trunc(byte.getType().getIntOrFloatBitWidth());
  });
  auto type = RankedTensorType::get(kBytes, byte.getType());
  return getNumbers(
      formula.tabulate(number, byte, DenseElementsAttr::get(type, bytes)));
}

/// The number of each code. Empty if the other bits of a byte matter.
static Numbers narrow(const Numbers &ofBytes, unsigned bits, unsigned shift) {
  Numbers ofCodes(1 << bits);
  for (auto [byte, number] : llvm::enumerate(ofBytes)) {
    std::optional<double> &known = ofCodes[(byte >> shift) % ofCodes.size()];
    if (known && number && known != number)
      return {};
    if (number)
      known = number;
  }
  return ofCodes;
}

/// The integer by which each number is less than its code.
static std::optional<int64_t> findZero(const Numbers &ofCodes,
                                       IntegerType type) {
  double zero = -ofCodes.front().value_or(0);
  if (std::abs(zero) > kMaxZero || zero != std::trunc(zero))
    return std::nullopt;
  for (auto [code, number] : llvm::enumerate(ofCodes)) {
    int64_t value = type.isSigned() ? llvm::SignExtend64(code, type.getWidth())
                                    : int64_t(code);
    if (number != double(value) - zero)
      return std::nullopt;
  }
  return int64_t(zero);
}

std::optional<Codes> glu::matchCodes(Formula &formula, Value number, Value byte,
                                     std::optional<unsigned> half) {
  MLIRContext *context = byte.getContext();
  Numbers ofBytes = tabulate(formula, number, byte);
  if (llvm::none_of(ofBytes, std::mem_fn(&std::optional<double>::has_value)))
    return std::nullopt;
  for (unsigned bits : {4, 5, 6, 8}) {
    Numbers ofCodes = narrow(ofBytes, bits, 4 * half.value_or(0));
    if (ofCodes.empty() || (half && bits != 4))
      continue;
    for (auto sign : {IntegerType::Unsigned, IntegerType::Signed}) {
      auto type = IntegerType::get(context, bits, sign);
      if (std::optional<int64_t> zero = findZero(ofCodes, type))
        return Codes{type, *zero};
    }
    if (!number.getDefiningOp<tensor::ExtractOp>())
      return std::nullopt;
    auto entries = llvm::map_to_vector(
        ofCodes, [](std::optional<double> x) { return float(x.value_or(0)); });
    return Codes{IntegerType::get(context, bits, IntegerType::Unsigned),
                 /*zero=*/0, DenseF32ArrayAttr::get(context, entries)};
  }
  return std::nullopt;
}
