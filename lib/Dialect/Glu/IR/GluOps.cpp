//===- GluOps.cpp - The ops of the glu dialect ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"

#include "BlockVerifier.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::glu;

//===----------------------------------------------------------------------===//
// Assembly
//===----------------------------------------------------------------------===//

using Operand = OpAsmParser::UnresolvedOperand;

static void printNewLine(OpAsmPrinter &printer) {
  printer.printNewline();
  printer << "   ";
}

static size_t countFactors(LayoutAttr layout) {
  return layout && layout.getQuantization()
             ? layout.getQuantization().getFactors().size()
             : 0;
}

namespace {
/// Parses `<layout>(%weight : type, %factor : type, ...)`.
struct WeightParser {
  OpAsmParser &parser;
  SmallVectorImpl<Operand> &factors;
  SmallVectorImpl<Type> &factorTypes;

  ParseResult parse(Operand &operand, Type &type, LayoutAttr &layout) {
    if (parser.parseCustomAttributeWithFallback(layout) ||
        parser.parseLParen() || parser.parseOperand(operand) ||
        parser.parseColonType(type))
      return failure();
    for (size_t left = countFactors(layout); left > 0; --left) {
      if (parser.parseOptionalComma())
        return parser.emitError(parser.getCurrentLocation(),
                                "expected an operand for each factor");
      if (parser.parseOperand(factors.emplace_back()) ||
          parser.parseColonType(factorTypes.emplace_back()))
        return failure();
    }
    return parser.parseRParen();
  }
};
} // namespace

static ParseResult
parseWeights(OpAsmParser &parser, SmallVectorImpl<Operand> &factors,
             SmallVectorImpl<Type> &factorTypes, Operand &gate, Type &gateType,
             LayoutAttr &gateLayout, std::optional<Operand> &value,
             Type &valueType, LayoutAttr &valueLayout) {
  WeightParser weights{parser, factors, factorTypes};
  if (parser.parseKeyword("gate") || weights.parse(gate, gateType, gateLayout))
    return failure();
  if (parser.parseOptionalKeyword("value"))
    return success();
  return weights.parse(value.emplace(), valueType, valueLayout);
}

static ParseResult
parseWeights(OpAsmParser &parser, SmallVectorImpl<Operand> &factors,
             SmallVectorImpl<Type> &factorTypes, Operand &gate, Type &gateType,
             LayoutAttr &gateLayout, std::optional<Operand> &value,
             Type &valueType, LayoutAttr &valueLayout, Operand &down,
             Type &downType, LayoutAttr &downLayout) {
  return failure(parseWeights(parser, factors, factorTypes, gate, gateType,
                              gateLayout, value, valueType, valueLayout) ||
                 parser.parseKeyword("down") ||
                 WeightParser{parser, factors, factorTypes}.parse(
                     down, downType, downLayout));
}

template <typename... Fields>
static void printWeights(OpAsmPrinter &printer, BlockOpInterface op,
                         Fields...) {
  for (const Projection &projection : op.getProjections()) {
    for (const Weight &weight : projection.weights) {
      printNewLine(printer);
      printer << " " << weight.name;
      printer.printStrippedAttrOrType(weight.layout);
      printer << "(" << weight.value << " : " << weight.getType();
      for (Value factor : weight.factors)
        printer << ", " << factor << " : " << factor.getType();
      printer << ")";
    }
  }
}

static ParseResult parseSchedules(OpAsmParser &parser, ArrayAttr &schedules) {
  if (parser.parseOptionalKeyword("schedules"))
    return success();
  return parser.parseAttribute(schedules);
}

static void printSchedules(OpAsmPrinter &printer, Operation *op,
                           ArrayAttr schedules) {
  if (!schedules)
    return;
  printNewLine(printer);
  printer << " schedules " << schedules;
}

static ParseResult parseExtras(OpAsmParser &parser,
                               SmallVectorImpl<Operand> &operands,
                               SmallVectorImpl<Type> &types,
                               ArrayAttr &extents) {
  SmallVector<Attribute> parsed;
  auto parseExtra = [&]() -> ParseResult {
    if (parser.parseOperand(operands.emplace_back()) ||
        parser.parseColonType(types.emplace_back()))
      return failure();
    SMLoc loc = parser.getCurrentLocation();
    StringRef keyword;
    (void)parser.parseOptionalKeyword(&keyword);
    std::optional<Extent> extent = symbolizeExtent(keyword);
    if (!extent)
      return parser.emitError(loc,
                              "expected uniform, per_unit, per_token, "
                              "per_element, per_choice or per_expert_unit");
    parsed.push_back(ExtentAttr::get(parser.getContext(), *extent));
    return success();
  };
  if (succeeded(parser.parseOptionalKeyword("with")) &&
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseExtra))
    return failure();
  extents = parser.getBuilder().getArrayAttr(parsed);
  return success();
}

static void printExtras(OpAsmPrinter &printer, Operation *, ValueRange extras,
                        TypeRange, ArrayAttr extents) {
  if (extras.empty())
    return;
  printer << " with(";
  llvm::interleaveComma(llvm::enumerate(extras), printer, [&](auto extra) {
    printer << extra.value() << " : " << extra.value().getType() << " "
            << cast<ExtentAttr>(extents[extra.index()]).getValue();
  });
  printer << ")";
}

/// The default epilogue yields the elements of `initType`, or without one f32.
static ParseResult parseEpilogue(OpAsmParser &parser,
                                 SmallVectorImpl<Operand> &operands,
                                 SmallVectorImpl<Type> &types,
                                 ArrayAttr &extents, Region &region,
                                 Type initType = {}) {
  if (succeeded(parser.parseOptionalKeyword("epilogue")))
    return failure(parseExtras(parser, operands, types, extents) ||
                   parser.parseRegion(region));
  extents = parser.getBuilder().getArrayAttr({});
  buildRoundingRegion(region, parser.getEncodedSourceLoc(parser.getNameLoc()),
                      initType ? getElementTypeOrSelf(initType)
                               : parser.getBuilder().getF32Type());
  return success();
}

/// Whether `body` is what `buildRoundingRegion` builds.
static bool onlyRounds(Block &body) {
  Value yielded = body.getTerminator()->getOperand(0);
  auto rounding = yielded.getDefiningOp<arith::TruncFOp>();
  if (!rounding)
    return llvm::hasSingleElement(body);
  return llvm::hasNItems(body, 2) && !rounding.getRoundingmode() &&
         !rounding.getFastmath();
}

static void printEpilogue(OpAsmPrinter &printer, Operation *op,
                          ValueRange extras, TypeRange types, ArrayAttr extents,
                          Region &region, Type = {}) {
  if (extras.empty() && onlyRounds(region.front()))
    return;
  printer << " epilogue";
  printExtras(printer, op, extras, types, extents);
  printer << " ";
  printer.printRegion(region);
}

#define GET_OP_CLASSES
#include "glu/Dialect/Glu/IR/GluOps.cpp.inc"

//===----------------------------------------------------------------------===//
// What the block ops share
//===----------------------------------------------------------------------===//

static Weight readWeight(OpOperand &operand, LayoutAttr layout,
                         StringRef name) {
  return {operand.get(), layout, &operand, name};
}

static SmallVector<Extra> readExtras(MutableOperandRange operands,
                                     ArrayAttr extents) {
  SmallVector<Extra> extras;
  for (auto [operand, extent] :
       llvm::zip(operands, extents.getAsRange<ExtentAttr>()))
    extras.push_back({operand.get(), extent.getValue(), &operand});
  return extras;
}

template <typename OpT>
static Projection readUpProjection(OpT op) {
  Projection up{{readWeight(op.getGateMutable(), op.getGateLayout(), "gate")},
                readExtras(op.getHiddenExtrasMutable(), op.getHiddenExtents()),
                &op.getHidden()};
  for (OpOperand &value : op.getValueMutable())
    up.weights.push_back(readWeight(value, op.getValueLayoutAttr(), "value"));
  return up;
}

/// Deals `operands` out to the weights, in order, for as long as they last.
static SmallVector<Projection, 2>
withFactors(SmallVector<Projection, 2> projections,
            MutableArrayRef<OpOperand> operands) {
  for (Projection &projection : projections) {
    for (Weight &weight : projection.weights) {
      weight.factorOperands = operands.data();
      for (OpOperand &factor : operands.take_front(countFactors(weight.layout)))
        weight.factors.push_back(factor.get());
      operands = operands.drop_front(weight.factors.size());
    }
  }
  return projections;
}

template <typename OpT>
static SmallVector<Projection, 2> readBothProjections(OpT op) {
  return withFactors(
      {readUpProjection(op),
       {{readWeight(op.getDownMutable(), op.getDownLayout(), "down")},
        readExtras(op.getEpilogueExtrasMutable(), op.getEpilogueExtents()),
        &op.getEpilogue()}},
      op.getFactorsMutable());
}

static SmallVector<Value> getFactorValues(ArrayRef<Projection> projections) {
  SmallVector<Value> factors;
  for (const Projection &projection : projections)
    for (const Weight &weight : projection.weights)
      llvm::append_range(factors, weight.factors);
  return factors;
}

static LogicalResult verifyFactorCount(BlockOpInterface op,
                                       ValueRange factors) {
  size_t wanted = 0;
  for (const Projection &projection : op.getProjections())
    for (const Weight &weight : projection.weights)
      wanted += countFactors(weight.layout);
  if (factors.size() != wanted)
    return op.emitOpError() << "has " << factors.size()
                            << " factors, but its layouts need " << wanted;
  return success();
}

static SmallVector<Value> getExtraValues(const Projection &projection) {
  return llvm::map_to_vector(projection.extras,
                             [](const Extra &extra) { return extra.value; });
}

static ArrayAttr getExtents(Builder &builder, const Projection &projection) {
  return builder.getArrayAttr(
      llvm::map_to_vector(projection.extras, [&](const Extra &extra) {
        return Attribute(ExtentAttr::get(builder.getContext(), extra.extent));
      }));
}

static Weight getValueWeight(const Projection &up) {
  return up.weights.size() == 2 ? up.weights[1] : Weight();
}

static LogicalResult verifyExtents(Operation *op, ValueRange extras,
                                   ArrayAttr extents) {
  if (extras.size() != extents.size())
    return op->emitOpError() << "has " << extras.size() << " extras, but "
                             << extents.size() << " extents for them";
  return success();
}

template <typename OpT>
static LogicalResult verifyBothProjections(OpT op) {
  if (failed(verifyExtents(op, op.getHiddenExtras(), op.getHiddenExtents())) ||
      failed(
          verifyExtents(op, op.getEpilogueExtras(), op.getEpilogueExtents())) ||
      failed(verifyFactorCount(op, op.getFactors())))
    return failure();
  return verifyBlock(op);
}

static void
getBufferEffects(DestinationStyleOpInterface op,
                 SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

static Speculation::Speculatability
getBlockSpeculatability(BlockOpInterface op) {
  // A mixture fails on an index that is out of range.
  return op.hasPureTensorSemantics() && !op.getRouting()
             ? Speculation::RecursivelySpeculatable
             : Speculation::NotSpeculatable;
}

static LogicalResult reifyBlockShape(BlockOpInterface op, OpBuilder &builder,
                                     ReifiedRankedShapedTypeDims &shapes) {
  if (op->getNumResults() == 0)
    return success();
  SmallVector<OpFoldResult> &shape = shapes.emplace_back();
  for (int64_t dim : llvm::seq(op.getInitType().getRank()))
    shape.push_back(getDimSize(builder, op.getLoc(), op.getInit(), dim));
  return success();
}

static void nameSums(BlockOpInterface op, Region &region,
                     OpAsmSetValueNameFn setName) {
  for (const Projection &projection : op.getProjections())
    if (projection.region == &region)
      for (auto [weight, sum] :
           llvm::zip(projection.weights, region.getArguments()))
        setName(sum, weight.name);
}

#define DEFINE_BLOCK_INTERFACES(OpT)                                           \
  void OpT::getEffects(                                                        \
      SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {               \
    getBufferEffects(*this, effects);                                          \
  }                                                                            \
  Speculation::Speculatability OpT::getSpeculatability() {                     \
    return getBlockSpeculatability(*this);                                     \
  }                                                                            \
  LogicalResult OpT::reifyResultShapes(OpBuilder &builder,                     \
                                       ReifiedRankedShapedTypeDims &shapes) {  \
    return reifyBlockShape(*this, builder, shapes);                            \
  }                                                                            \
  void OpT::getAsmBlockArgumentNames(Region &region,                           \
                                     OpAsmSetValueNameFn setName) {            \
    nameSums(*this, region, setName);                                          \
  }

DEFINE_BLOCK_INTERFACES(GatedMatmulOp)
DEFINE_BLOCK_INTERFACES(FfnOp)
DEFINE_BLOCK_INTERFACES(MoeOp)

//===----------------------------------------------------------------------===//
// GatedMatmulOp
//===----------------------------------------------------------------------===//

void GatedMatmulOp::build(OpBuilder &builder, OperationState &state,
                          Value input, const Projection &up, Value init) {
  Weight gate = up.weights.front(), value = getValueWeight(up);
  build(builder, state, dyn_cast<RankedTensorType>(init.getType()), input,
        gate.value, value.value, getExtraValues(up), init, getFactorValues(up),
        gate.layout, value.layout, getExtents(builder, up),
        /*schedules=*/nullptr);
}

SmallVector<Projection, 2> GatedMatmulOp::getProjections() {
  return withFactors({readUpProjection(*this)}, getFactorsMutable());
}

LogicalResult GatedMatmulOp::verifyRegions() {
  if (failed(verifyExtents(*this, getHiddenExtras(), getHiddenExtents())) ||
      failed(verifyFactorCount(*this, getFactors())))
    return failure();
  return verifyBlock(*this);
}

//===----------------------------------------------------------------------===//
// FfnOp
//===----------------------------------------------------------------------===//

void FfnOp::build(OpBuilder &builder, OperationState &state, Value input,
                  const Projection &up, const Projection &down, Value init) {
  Weight gate = up.weights.front(), value = getValueWeight(up);
  build(builder, state, dyn_cast<RankedTensorType>(init.getType()), input,
        gate.value, value.value, down.weights.front().value, getExtraValues(up),
        getExtraValues(down), init, getFactorValues({up, down}), gate.layout,
        value.layout, down.weights.front().layout, getExtents(builder, up),
        getExtents(builder, down), /*schedules=*/nullptr);
}

SmallVector<Projection, 2> FfnOp::getProjections() {
  return readBothProjections(*this);
}

LogicalResult FfnOp::verifyRegions() { return verifyBothProjections(*this); }

//===----------------------------------------------------------------------===//
// MoeOp
//===----------------------------------------------------------------------===//

void MoeOp::build(OpBuilder &builder, OperationState &state, Value input,
                  Value experts, Value expertWeights, const Projection &up,
                  const Projection &down, Value init) {
  Weight gate = up.weights.front(), value = getValueWeight(up);
  build(builder, state, dyn_cast<RankedTensorType>(init.getType()), input,
        experts, expertWeights, gate.value, value.value,
        down.weights.front().value, getExtraValues(up), getExtraValues(down),
        init, getFactorValues({up, down}), gate.layout, value.layout,
        down.weights.front().layout, getExtents(builder, up),
        getExtents(builder, down), /*schedules=*/nullptr);
}

SmallVector<Projection, 2> MoeOp::getProjections() {
  return readBothProjections(*this);
}

std::optional<Routing> MoeOp::getRouting() {
  return Routing{
      {getExperts(), Extent::PerChoice, &getExpertsMutable()},
      {getExpertWeights(), Extent::PerChoice, &getExpertWeightsMutable()}};
}

LogicalResult MoeOp::verifyRegions() { return verifyBothProjections(*this); }

//===----------------------------------------------------------------------===//
// PackOp
//===----------------------------------------------------------------------===//

Weight PackOp::getSourceWeight() {
  return readWeight(getSourceMutable(), getSourceLayout(), "source");
}

Weight PackOp::getPackedWeight() {
  Weight source = getSourceWeight();
  QuantizationAttr codes = source.getQuantization();
  if (codes)
    codes = QuantizationAttr::get(
        getContext(), codes.getCodeType(), codes.getFactors(), /*per_byte=*/1,
        codes.getZero(), codes.getTable(), codes.getResult());
  auto layout = LayoutAttr::get(
      getContext(), getCompact() ? Order::Compact : Order::Panels, Part::Whole,
      {source.getStaticFeatures(), source.getStaticUnits()}, codes);
  return readWeight(getInitMutable(), layout, "outs");
}

void PackOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getBufferEffects(*this, effects);
}

LogicalResult PackOp::verify() {
  ShapedType source = getSource().getType(), init = getInit().getType();
  if (isa<TensorType>(source) != isa<TensorType>(init))
    return emitOpError("mixes tensors and memrefs");
  if (getSourceLayout().getOrder() == Order::Panels || !source.hasStaticShape())
    return emitOpError(
        "needs an in_out, out_in or compact source of static shape");
  if (source.getElementType() != init.getElementType())
    return emitOpError() << "source holds " << source.getElementType()
                         << ", but outs holds " << init.getElementType();
  bool isStacked = getSourceWeight().isStacked();
  if (failed(verifyWeight(*this, getSourceWeight(), isStacked)) ||
      failed(verifyWeight(*this, getPackedWeight(), isStacked)))
    return failure();
  if (getSourceLayout().isCompact() &&
      (getCompact() ||
       source.getShape().take_back(2) != init.getShape().take_back(2)))
    return emitOpError(
        "turns a compact source only into panels of the same width and step");
  if (isStacked && source.getDimSize(0) != init.getDimSize(0))
    return emitOpError("source and outs differ in their number of experts");
  return success();
}
