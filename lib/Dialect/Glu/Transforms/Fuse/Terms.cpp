//===- Terms.cpp - A weight as its code, zeros, scales and offsets --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Terms.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// Walks from the weight to its code, and collects terms on the way back.
class TermMatcher {
public:
  TermMatcher(Formula &formula, Value byte, std::optional<unsigned> half)
      : formula(formula), byte(byte), half(half),
        f32(Float32Type::get(byte.getContext())) {}

  OrObstacle<Terms> run(Value weight);

private:
  LogicalResult match(Value value);
  LogicalResult matchBinary(Operation *op);
  bool isExact(Operation *op);
  ConstantIntRanges getRange(Value value);

  void split(Role role, Value value, unsigned levels = 2);
  void add(Role role, Value value, bool isNegated = false);
  Value toFloat(const Term &term);
  bool has(Role role) const {
    return llvm::any_of(terms.factors,
                        [&](const Term &term) { return term.role == role; });
  }
  bool hasCode(Value value) const {
    return llvm::is_contained(Formula::getInputs(value), byte);
  }

  LogicalResult fail(Operation *op, const char *format) {
    obstacle = Obstacle{llvm::formatv(format, op->getName()), op->getLoc()};
    return failure();
  }

  Formula &formula;
  Value byte;
  std::optional<unsigned> half;
  Type f32;
  Terms terms;
  DenseMap<Value, ConstantIntRanges> ranges;
  std::optional<Obstacle> obstacle;
};
} // namespace

/// The range of a constant. PyTorch's zero points are small, but of i32.
static std::optional<ConstantIntRanges> measureRange(Value source) {
  constexpr int64_t kMaxCopied = 1 << 22;
  Attribute constant;
  if (!matchPattern(source, m_Constant(&constant)))
    return std::nullopt;
  DenseElementsAttr dense = getDense(constant, kMaxCopied);
  if (!dense)
    return std::nullopt;
  auto values = dense.getValues<APInt>();
  APInt least = values[0], most = least;
  for (const APInt &value : values) {
    least = llvm::APIntOps::smin(least, value);
    most = llvm::APIntOps::smax(most, value);
  }
  return ConstantIntRanges::fromSigned(least, most);
}

ConstantIntRanges TermMatcher::getRange(Value value) {
  if (auto known = ranges.find(value); known != ranges.end())
    return known->second;
  auto range = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()));
  if (const Read *read = formula.getRead(value); read && value != byte)
    range = measureRange(read->source).value_or(range);
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (op && llvm::all_of(op->getOperandTypes(),
                         [](Type type) { return type.isIntOrIndex(); })) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) {
      return IntegerValueRange(getRange(x));
    });
    op.inferResultRangesFromOptional(
        operands, [&](Value, const IntegerValueRange &inferred) {
          range = inferred.getValue();
        });
  }
  ranges.try_emplace(value, range);
  return range;
}

/// Whether `op` does to signed integers what it would do to real numbers.
bool TermMatcher::isExact(Operation *op) {
  if (isa<arith::ExtUIOp, arith::UIToFPOp>(op))
    return getRange(op->getOperand(0)).smin().isNonNegative();
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return true;
  auto compute = isa<arith::AddIOp>(op)   ? &APInt::sadd_ov
                 : isa<arith::SubIOp>(op) ? &APInt::ssub_ov
                                          : &APInt::smul_ov;
  ConstantIntRanges left = getRange(op->getOperand(0));
  ConstantIntRanges right = getRange(op->getOperand(1));
  for (const APInt &lhs : {left.smin(), left.smax()})
    for (const APInt &rhs : {right.smin(), right.smax()}) {
      bool wraps;
      (void)(lhs.*compute)(rhs, wraps);
      if (wraps)
        return false;
    }
  return true;
}

Value TermMatcher::toFloat(const Term &term) {
  if (isa<FloatType>(term.value.getType()))
    return term.value;
  return term.isUnsigned ? formula.create<arith::UIToFPOp>(f32, term.value)
                         : formula.create<arith::SIToFPOp>(f32, term.value);
}

/// Adds `value` as it was before it was widened, and a product as its levels,
/// since those take the fewest bytes.
void TermMatcher::split(Role role, Value value, unsigned levels) {
  Term term{role, value};
  while (Operation *op = term.value.getDefiningOp()) {
    if (levels > 0 && (role == Role::Zero ? isa<arith::AddFOp>(op)
                                          : isa<arith::MulFOp>(op))) {
      for (Value operand : op->getOperands())
        split(role, operand, levels - 1);
      return;
    }
    bool isUnsigned = isa<arith::UIToFPOp, arith::ExtUIOp>(op);
    bool isSigned = isa<arith::SIToFPOp, arith::ExtSIOp>(op);
    bool widens = isa<arith::ExtFOp>(op)
                      ? isKernelType(op->getOperand(0).getType())
                      : isUnsigned || (isSigned && !term.isUnsigned);
    if (!widens)
      break;
    term = {role, op->getOperand(0), isUnsigned};
  }
  if (Type type = term.value.getType();
      !type.isInteger(8) && !type.isInteger(16) && !type.isInteger(32))
    term = {role, toFloat(term)};
  terms.factors.push_back(term);
}

void TermMatcher::add(Role role, Value value, bool isNegated) {
  size_t first = terms.factors.size();
  split(role, value);
  // A sum changes its sign with all its terms, a product with one.
  for (Term &term : llvm::drop_begin(terms.factors, first))
    if (std::exchange(isNegated, isNegated && role == Role::Zero))
      term = {role, formula.create<arith::NegFOp>(toFloat(term))};
}

LogicalResult TermMatcher::matchBinary(Operation *op) {
  Value inner = op->getOperand(0), factor = op->getOperand(1);
  if (!hasCode(inner) && op->hasTrait<OpTrait::IsCommutative>())
    std::swap(inner, factor);
  if (hasCode(factor))
    return fail(op, "'{0}' takes a code in the place of a factor");
  if (failed(match(inner)))
    return failure();

  if (isa<arith::DivFOp>(op)) {
    FloatAttr divisor;
    if (!matchPattern(factor, m_Constant(&divisor)) ||
        !std::isnormal(float(1 / divisor.getValueAsDouble())))
      return fail(op, "'{0}' divides by a scale, whose inverse may overflow");
    factor = formula.getConstant(
        FloatAttr::get(f32, 1 / divisor.getValueAsDouble()));
  }
  bool subtracts = isa<arith::SubFOp, arith::SubIOp>(op);
  if (!subtracts && !isa<arith::AddFOp, arith::AddIOp>(op)) {
    add(Role::Scale, factor);
    if (has(Role::Offset))
      add(Role::Offset, factor);
  } else if (!has(Role::Scale)) {
    add(Role::Zero, factor, !subtracts);
  } else if (!has(Role::Offset)) {
    add(Role::Offset, factor, subtracts);
  } else {
    return fail(op, "'{0}' adds a second offset");
  }
  return success();
}

LogicalResult TermMatcher::match(Value value) {
  if (std::optional<Codes> codes = matchCodes(formula, value, byte, half)) {
    terms.codes = *codes;
    return success();
  }
  Operation *op = value.getDefiningOp();
  if (!op) {
    obstacle =
        Obstacle{"a code does not have 4, 5, 6 or 8 bits", byte.getLoc()};
    return failure();
  }
  if (isa<FloatType>(value.getType()) && !isKernelType(value.getType()))
    return fail(op, "'{0}' does not work in f32, bf16 or f16");
  if (!isExact(op))
    return fail(op, "'{0}' may wrap around");
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
          arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return matchBinary(op);
  auto rounding = dyn_cast<arith::TruncFOp>(op);
  if ((rounding && !rounding.getRoundingmode()) ||
      isa<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
          arith::UIToFPOp>(op))
    return match(op->getOperand(0));
  return fail(op, "'{0}' gives neither a code of 4, 5, 6 or 8 bits nor a step "
                  "of its decoding");
}

OrObstacle<Terms> TermMatcher::run(Value weight) {
  if (failed(match(weight)))
    return *obstacle;
  return terms;
}

OrObstacle<Terms> glu::matchTerms(Formula &formula, Value weight, Value byte,
                                  std::optional<unsigned> half) {
  return TermMatcher(formula, byte, half).run(weight);
}
