//===- Decompose.cpp - From glu ops back to linalg ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dequantize.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/Activations.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Dialect/Glu/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::glu {
#define GEN_PASS_DEF_GLUDECOMPOSEPASS
#include "glu/Dialect/Glu/Transforms/Passes.h.inc"
} // namespace mlir::glu

using namespace mlir;
using namespace mlir::glu;

/// The matrix of `weight` as a tensor of its own.
static Weight extractMatrix(ImplicitLocOpBuilder &b, const Weight &weight) {
  // Upstream takes no slice of a tensor without elements.
  if (llvm::is_contained(weight.getType().getShape(), 0)) {
    SmallVector<OpFoldResult> shape{weight.getUnits(b, b.getLoc()),
                                    weight.getFeatures(b, b.getLoc())};
    return {tensor::EmptyOp::create(b, shape, weight.getElementType()),
            LayoutAttr::get(b.getContext(), Order::OutIn)};
  }
  if (weight.getQuantization())
    return dequantize(b, weight.resolvePart(b, b.getLoc()));
  if (!weight.layout.isPanels())
    return weight.resolvePart(b, b.getLoc());
  ArrayRef<int64_t> tile = weight.getType().getShape().take_back(2);
  Value matrix = tensor::EmptyOp::create(
      b, ArrayRef{weight.getStaticUnits(), weight.getStaticFeatures()},
      weight.getElementType());
  matrix =
      linalg::UnPackOp::create(b, weight.value, matrix, ArrayRef<int64_t>{0, 1},
                               getAsIndexOpFoldResult(b.getContext(), tile))
          .getResult();
  return {matrix, LayoutAttr::get(b.getContext(), Order::OutIn)};
}

static Value multiply(ImplicitLocOpBuilder &b, Value tokens, Weight matrix,
                      ArrayRef<OpFoldResult> shape) {
  // The loops are the leading dimensions, the units, then the features.
  unsigned rank = shape.size(), unit = rank - 1, feature = rank;
  auto select = [&](ArrayRef<unsigned> loops) {
    return AffineMap::getMultiDimMapWithTargets(rank + 1, loops,
                                                b.getContext());
  };
  auto sumLoops = llvm::to_vector(llvm::seq(rank));
  auto tokenLoops = sumLoops;
  tokenLoops.back() = feature;
  std::array matrixLoops{feature, feature};
  matrixLoops[matrix.layout.getUnitDim()] = unit;

  Value empty = tensor::EmptyOp::create(b, shape, b.getF32Type());
  Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
  Value zeros = linalg::FillOp::create(b, zero, empty).getResult(0);
  return linalg::ContractOp::create(
             b, zeros.getType(), ValueRange{tokens, matrix.value}, zeros,
             b.getAffineMapArrayAttr(
                 {select(tokenLoops), select(matrixLoops), select(sumLoops)}))
      .getResult(0);
}

/// Applies `projection` to `tokens`, into `init` if that is given.
static Value project(ImplicitLocOpBuilder &b, Value tokens,
                     const Projection &projection, Value init) {
  SmallVector<OpFoldResult> shape =
      tensor::getMixedSizes(b, b.getLoc(), tokens);
  shape.back() = projection.weights.front().getUnits(b, b.getLoc());
  AffineMap identity = b.getMultiDimIdentityMap(shape.size());

  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
  for (const Weight &weight : projection.weights) {
    inputs.push_back(multiply(b, tokens, extractMatrix(b, weight), shape));
    maps.push_back(identity);
  }
  for (const Extra &extra : projection.extras) {
    inputs.push_back(extra.value);
    maps.push_back(AffineMap::get(shape.size(), /*symbolCount=*/0,
                                  extra.selectDims(identity.getResults()),
                                  b.getContext()));
  }
  maps.push_back(identity);
  if (!init)
    init = tensor::EmptyOp::create(b, shape, projection.getYielded().getType());

  SmallVector<utils::IteratorType> loops(shape.size(),
                                         utils::IteratorType::parallel);
  auto buildBody = [&](OpBuilder &nested, Location loc, ValueRange arguments) {
    linalg::YieldOp::create(
        nested, loc, projection.inlineRegion(nested, arguments.drop_back()));
  };
  return linalg::GenericOp::create(b, init.getType(), inputs, init, maps, loops,
                                   buildBody)
      .getResult(0);
}

static Value decomposeBlock(ImplicitLocOpBuilder &b, BlockOpInterface op) {
  SmallVector<Projection, 2> projections = op.getProjections();
  Value tokens = op.getInput();
  for (const Projection &projection : projections)
    tokens =
        project(b, tokens, projection,
                &projection == &projections.back() ? op.getInit() : Value());
  return tokens;
}

Value glu::decomposeActivation(ImplicitLocOpBuilder &b, Operation *op) {
  auto constant = [&](double value) -> Value {
    Type type = op->getResult(0).getType();
    TypedAttr attr = b.getFloatAttr(getElementTypeOrSelf(type), value);
    if (auto shaped = dyn_cast<ShapedType>(type))
      attr = DenseElementsAttr::get(shaped, Attribute(attr));
    return arith::ConstantOp::create(b, attr);
  };
  auto add = [&](Value x, Value y) -> Value {
    return arith::AddFOp::create(b, x, y);
  };
  auto mul = [&](Value x, Value y) -> Value {
    return b.createOrFold<arith::MulFOp>(x, y);
  };
  auto sigmoid = [&](Value x) -> Value {
    Value one = constant(1);
    Value exp = math::ExpOp::create(b, arith::NegFOp::create(b, x));
    return arith::DivFOp::create(b, one, add(exp, one));
  };
  auto gelu = [&](Value x, Value sigmoidal) {
    Value half = mul(x, constant(0.5));
    return mul(half, add(sigmoidal, constant(1)));
  };

  return TypeSwitch<Operation *, Value>(op)
      .Case([&](SigmoidOp op) { return sigmoid(op.getOperand()); })
      .Case([&](SwishOp op) {
        Value x = op.getOperand();
        return mul(x,
                   sigmoid(mul(x, constant(op.getBeta().convertToDouble()))));
      })
      .Case([&](GeluOp op) {
        Value x = op.getOperand();
        Value scaled = mul(x, constant(llvm::numbers::inv_sqrt2));
        return gelu(x, math::ErfOp::create(b, scaled));
      })
      .Case([&](GeluTanhOp op) {
        Value x = op.getOperand();
        Value cube = mul(mul(x, x), x);
        Value inner = add(x, mul(cube, constant(0.044715)));
        Value scaled = mul(
            inner, constant(llvm::numbers::sqrt2 * llvm::numbers::inv_sqrtpi));
        return gelu(x, math::TanhOp::create(b, scaled));
      })
      .Default(Value());
}

namespace {
struct DecomposeBlock final : OpInterfaceRewritePattern<BlockOpInterface> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(BlockOpInterface op,
                                PatternRewriter &rewriter) const override {
    if (!op.hasPureTensorSemantics())
      return rewriter.notifyMatchFailure(op, "is on memrefs");
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(op, decomposeBlock(b, op));
    return success();
  }
};

template <typename OpT>
struct DecomposeActivation final : OpRewritePattern<OpT> {
  using OpRewritePattern<OpT>::OpRewritePattern;

  LogicalResult matchAndRewrite(OpT op,
                                PatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(op, decomposeActivation(b, op));
    return success();
  }
};
} // namespace

void glu::populateDecomposeBlockPatterns(RewritePatternSet &patterns) {
  patterns.add<DecomposeBlock>(patterns.getContext());
}

void glu::populateDecomposeActivationPatterns(RewritePatternSet &patterns) {
  patterns.add<DecomposeActivation<SigmoidOp>, DecomposeActivation<SwishOp>,
               DecomposeActivation<GeluOp>, DecomposeActivation<GeluTanhOp>>(
      patterns.getContext());
}

namespace {
struct DecomposePass final : glu::impl::GluDecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateDecomposeBlockPatterns(patterns);
    populateDecomposeActivationPatterns(patterns);
    // In post-order, a region is plain arithmetic by the time it is inlined.
    walkAndApplyPatterns(getOperation(), std::move(patterns));

    WalkResult left = getOperation()->walk([](BlockOpInterface op) {
      return WalkResult(op.emitOpError("on memrefs cannot be decomposed"));
    });
    if (left.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
