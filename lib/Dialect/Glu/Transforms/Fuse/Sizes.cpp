//===- Sizes.cpp - Where dynamic sizes come from --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sizes.h"

#include "Dataflow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// An integer, or with `dim` a dimension of a tensor.
struct Factor {
  Value value;
  std::optional<int64_t> dim = std::nullopt;

  bool operator==(const Factor &other) const {
    return value == other.value && dim == other.dim;
  }
};

/// A size as a product. Upstream's value bounds would search the whole
/// function, and stop at the i64 in which torch-mlir carries sizes.
class Size {
public:
  explicit Size(Dataflow &flow, unsigned depth = 0)
      : flow(flow), depth(depth) {}

  Size &times(Value tensor, int64_t dim);
  Size &times(OpFoldResult size);

  bool operator==(const Size &other) const {
    return constant == other.constant && factors == other.factors;
  }

  int64_t constant = 1;
  SmallVector<Factor, 2> factors;

private:
  static constexpr unsigned kMaxDepth = 32;

  bool followOp(Operation *op, OpResult tensor, int64_t dim);
  bool followCall(Operation *call, Block *body, int64_t dim);

  Dataflow &flow;
  unsigned depth;
};
} // namespace

Size &Size::times(OpFoldResult size) {
  if (std::optional<int64_t> known = getConstantIntValue(size)) {
    llvm::MulOverflow(constant, *known, constant);
    return *this;
  }
  auto value = cast<Value>(size);
  if (auto widened = value.getDefiningOp<arith::IndexCastOp>();
      widened && (widened.getType().isInteger(64) ||
                  widened.getIn().getType().isInteger(64)))
    return times(widened.getIn());
  if (auto dim = value.getDefiningOp<tensor::DimOp>();
      dim && !readsElements(dim.getSourceMutable()))
    return times(dim.getSource(), *dim.getConstantIndex());
  factors.push_back({value});
  return *this;
}

bool Size::followCall(Operation *call, Block *body, int64_t dim) {
  Size inner(flow, depth);
  inner.times(body->getTerminator()->getOperand(0), dim);
  if (!llvm::all_of(inner.factors, [](const Factor &factor) {
        return factor.dim && isa<BlockArgument>(factor.value);
      }))
    return false;
  llvm::MulOverflow(constant, inner.constant, constant);
  for (const Factor &factor : inner.factors)
    times(call->getOperand(cast<BlockArgument>(factor.value).getArgNumber()),
          *factor.dim);
  return true;
}

bool Size::followOp(Operation *op, OpResult tensor, int64_t dim) {
  auto follow = [&](auto... source) {
    times(source...);
    return true;
  };
  if (Block *body = flow.getCalleeBody(op))
    return op->getNumResults() == 1 && followCall(op, body, dim);
  if (isArithmetic(op))
    return follow(op->getOperands().back(), dim);
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](tensor::EmptyOp op) { return follow(op.getMixedSizes()[dim]); })
      .Case([&](tensor::CastOp op) {
        return op.getSource().getType().hasRank() &&
               follow(op.getSource(), dim);
      })
      .Case([&](tensor::ExpandShapeOp op) {
        return follow(op.getMixedOutputShape()[dim]);
      })
      .Case([&](tensor::CollapseShapeOp op) {
        ReassociationIndices group = op.getReassociationIndices()[dim];
        for (int64_t member : group)
          times(op.getSrc(), member);
        return true;
      })
      .Case([&](tensor::ExtractSliceOp op) {
        llvm::SmallBitVector kept = ~op.getDroppedDims();
        return follow(
            op.getMixedSizes()[*std::next(kept.set_bits_begin(), dim)]);
      })
      .Case([&](tensor::ReshapeOp op) {
        auto shape = op.getShape().getDefiningOp<tensor::FromElementsOp>();
        return shape && follow(shape.getElements()[dim]);
      })
      .Case([&](DestinationStyleOpInterface op) {
        return follow(op.getTiedOpOperand(tensor)->get(), dim);
      })
      .Default(false);
}

Size &Size::times(Value tensor, int64_t dim) {
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(dim);
  if (ShapedType::isStatic(size)) {
    llvm::MulOverflow(constant, size, constant);
    return *this;
  }
  auto result = dyn_cast<OpResult>(tensor);
  if (!result || ++depth > kMaxDepth ||
      !followOp(result.getOwner(), result, dim))
    factors.push_back({tensor, dim});
  return *this;
}

bool glu::hasKnownSizes(Dataflow &flow, Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return !type || llvm::none_of(llvm::seq(type.getRank()), [&](int64_t dim) {
    return llvm::is_contained(Size(flow).times(tensor, dim).factors,
                              Factor{tensor, dim});
  });
}

bool glu::isSameSize(Dataflow &flow, Value tensor, int64_t dim,
                     OpFoldResult size) {
  return Size(flow).times(tensor, dim) == Size(flow).times(size);
}

bool glu::isSameSize(Dataflow &flow, Value tensor, int64_t dim, Value other,
                     int64_t otherDim) {
  return Size(flow).times(tensor, dim) == Size(flow).times(other, otherDim);
}

Value glu::buildSize(ImplicitLocOpBuilder &b, Dataflow &flow, Value tensor,
                     ArrayRef<int64_t> dims) {
  Value product;
  auto multiply = [&](Value factor) {
    if (!factor.getType().isIndex())
      factor = arith::IndexCastOp::create(b, b.getIndexType(), factor);
    product = product ? arith::MulIOp::create(b, product, factor) : factor;
  };
  Size size(flow);
  for (int64_t dim : dims)
    size.times(tensor, dim);
  for (const Factor &factor : size.factors)
    multiply(factor.dim ? tensor::DimOp::create(b, factor.value, *factor.dim)
                        : factor.value);
  if (!product || size.constant != 1)
    multiply(arith::ConstantIndexOp::create(b, size.constant));
  return product;
}
