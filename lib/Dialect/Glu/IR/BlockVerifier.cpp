//===- BlockVerifier.cpp - Constraints of the block ops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "BlockVerifier.h"

#include "glu/Dialect/Glu/IR/Quantization.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::glu;

namespace {
/// A size that several operands must agree on, and the first to state it.
struct Size {
  int64_t value = ShapedType::kDynamic;
  std::string source;
};

class BlockVerifier {
public:
  explicit BlockVerifier(BlockOpInterface op)
      : op(op), routing(op.getRouting()) {}

  LogicalResult verify();

private:
  LogicalResult verifyProjection(const Projection &projection,
                                 StringRef regionName);
  LogicalResult verifyShape(const Twine &name, Type type,
                            ArrayRef<Size *> sizes);
  LogicalResult verifyExtra(const Twine &name, const Extra &extra);
  LogicalResult verifyExperts(const Weight &weight);
  LogicalResult verifyDecoding(const Weight &weight);
  LogicalResult verifyRegion(const Projection &projection, StringRef name);
  template <typename AttrT>
  LogicalResult verifySchedules(size_t projections);
  LogicalResult unify(Size &size, int64_t value, const Twine &source,
                      const Twine &noun);
  SmallVector<Size *> getSizes();

  BlockOpInterface op;
  std::optional<Routing> routing;
  Size choices, experts;
  /// The shape of the tokens as they stand after the projections so far.
  SmallVector<Size> shape;
};
} // namespace

LogicalResult BlockVerifier::unify(Size &size, int64_t value,
                                   const Twine &source, const Twine &noun) {
  if (ShapedType::isDynamic(value) || size.value == value)
    return success();
  if (ShapedType::isStatic(size.value))
    return op.emitOpError() << source << " has " << value << " " << noun
                            << ", but " << size.source << " has " << size.value;
  size = {value, source.str()};
  return success();
}

SmallVector<Size *> BlockVerifier::getSizes() {
  return llvm::to_vector(llvm::make_pointer_range(shape));
}

LogicalResult BlockVerifier::verifyShape(const Twine &name, Type type,
                                         ArrayRef<Size *> sizes) {
  auto shaped = dyn_cast<ShapedType>(type);
  size_t rank = shaped ? shaped.getRank() : 0;
  if (rank != sizes.size())
    return op.emitOpError()
           << name << " has rank " << rank << ", but needs " << sizes.size();
  for (auto [dim, size] : llvm::enumerate(sizes))
    if (failed(unify(*size, shaped.getDimSize(dim), name,
                     "elements in dimension " + Twine(dim))))
      return failure();
  return success();
}

LogicalResult BlockVerifier::verifyExtra(const Twine &name,
                                         const Extra &extra) {
  if (!routing && (extra.variesByChoice() || extra.variesByExpert()))
    return op.emitOpError() << name << " needs experts, which only glu.moe has";
  return verifyShape(name, extra.value.getType(),
                     extra.selectDims<Size *>(getSizes(), &choices, &experts));
}

LogicalResult BlockVerifier::verifyExperts(const Weight &weight) {
  if (!routing)
    return success();
  return unify(experts, weight.getType().getDimSize(0), weight.name, "experts");
}

/// Checks the shape of a matrix that is not quantized.
static LogicalResult verifyPlainWeight(Operation *op, const Weight &weight,
                                       bool isStacked) {
  ShapedType type = weight.getType();
  LayoutAttr layout = weight.layout;
  int64_t rank = weight.getMatrixRank() + isStacked;
  if (type.getRank() != rank)
    return op->emitOpError() << weight.name << " has rank " << type.getRank()
                             << ", but its layout needs " << rank;

  if (layout.isPanels()) {
    ArrayRef<int64_t> dims = type.getShape().take_back(4);
    int64_t features = weight.getStaticFeatures();
    int64_t units = weight.getStaticUnits();
    if (!type.hasStaticShape() || dims[2] == 0 || dims[3] == 0 ||
        dims[0] != llvm::divideCeilSigned(units, dims[2]) ||
        dims[1] != countPanelSteps(features, dims[3], layout.isCompact()))
      return op->emitOpError()
             << weight.name << " has type " << type << ", which is not panels "
             << "of " << features << " features and " << units << " units";
    return success();
  }

  int64_t units = type.getDimSize(weight.getUnitDim());
  if (layout.getPart() != Part::Whole && ShapedType::isStatic(units) &&
      units % 2 != 0)
    return op->emitOpError() << weight.name << " has " << units
                             << " units, which do not split into two parts";
  return success();
}

LogicalResult glu::verifyWeight(Operation *op, const Weight &weight,
                                bool isStacked) {
  if (!weight.layout)
    return op->emitOpError() << weight.name << " has no layout";
  if (weight.layout.isCompact() &&
      !isa<BFloat16Type, Float32Type>(weight.getType().getElementType()))
    return op->emitOpError()
           << weight.name << " is compact, so it must hold bf16 or f32";
  if (!weight.getQuantization())
    return verifyPlainWeight(op, weight, isStacked);
  ShapedType type = weight.getType();
  if (!type.hasStaticShape() || !type.getElementType().isInteger(8) ||
      type.getRank() < 2)
    return op->emitOpError()
           << weight.name
           << " is quantized, so it needs a matrix of i8 with a static shape";
  if (failed(verifyPlainWeight(op, weight.getCodes(), isStacked)))
    return failure();
  if (weight.layout.isPanels() && type.getShape().back() != kQuadFeatures)
    return op->emitOpError()
           << "the panels of " << weight.name << " need steps of 4 bytes";
  return success();
}

LogicalResult BlockVerifier::verifyDecoding(const Weight &weight) {
  if (!isa<FloatType>(weight.getElementType()))
    return op.emitOpError()
           << weight.name
           << " holds integers, but its layout has no quantization";
  for (size_t position : llvm::seq(weight.factors.size())) {
    Weight factor = weight.getFactor(position);
    std::string name =
        ("factor #" + Twine(position) + " of " + weight.name).str();
    factor.name = name;
    if (failed(verifyPlainWeight(op, factor, weight.isStacked())) ||
        failed(verifyExperts(factor)))
      return failure();
    int64_t groups =
        weight.getQuantization().getFactors()[position].countGroups(
            weight.getStaticFeatures());
    if (factor.getStaticFeatures() != groups ||
        factor.getStaticUnits() != weight.getStaticUnits())
      return op.emitOpError()
             << name << " has type " << factor.getType() << ", but needs "
             << groups << " values for each of " << weight.getStaticUnits()
             << " units";
  }
  return success();
}

LogicalResult BlockVerifier::verifyRegion(const Projection &projection,
                                          StringRef name) {
  SmallVector<Type> expected(projection.weights.size(),
                             Float32Type::get(op.getContext()));
  for (const Extra &extra : projection.extras)
    expected.push_back(getElementTypeOrSelf(extra.value));
  Block &body = projection.region->front();
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return op.emitOpError()
           << "the " << name << " region takes (" << body.getArgumentTypes()
           << "), but its sums and extras are (" << expected << ")";
  if (!isa<YieldOp>(body.back()))
    return op.emitOpError()
           << "the " << name << " region must end in glu.yield";

  for (Operation &nested : body) {
    bool isScalar = llvm::all_of(nested.getResultTypes(),
                                 [](Type type) { return type.isIntOrFloat(); });
    if (!isScalar || nested.getNumRegions() != 0 ||
        !isMemoryEffectFree(&nested))
      return nested.emitOpError()
             << "cannot stand in the " << name
             << " region, which takes scalar ops with no regions or effects";
  }
  return success();
}

LogicalResult BlockVerifier::verifyProjection(const Projection &projection,
                                              StringRef regionName) {
  Size units;
  for (const Weight &weight : projection.weights)
    if (failed(verifyWeight(op, weight, routing.has_value())) ||
        failed(verifyExperts(weight)) || failed(verifyDecoding(weight)) ||
        failed(unify(shape.back(), weight.getStaticFeatures(), weight.name,
                     "input features")) ||
        failed(unify(units, weight.getStaticUnits(), weight.name, "units")))
      return failure();
  shape.back() = units;

  for (auto [index, extra] : llvm::enumerate(projection.extras))
    if (failed(verifyExtra(stringifyExtent(extra.extent) + " extra #" +
                               Twine(index) + " of " + regionName,
                           extra)))
      return failure();
  return verifyRegion(projection, regionName);
}

template <typename AttrT>
LogicalResult BlockVerifier::verifySchedules(size_t projections) {
  SmallVector<AttrT> schedules = op.getSchedules<AttrT>();
  if (schedules.size() != op.getSchedulesAttr().size())
    return op.emitOpError("mixes schedules for CPUs and for GPUs");
  std::optional<int64_t> previous = 0;
  for (AttrT schedule : schedules) {
    if (schedule.getTilings().size() != projections)
      return op.emitOpError()
             << "has " << projections << " projections, but a schedule has "
             << schedule.getTilings().size() << " tilings";
    if (!previous || (schedule.getUpTo() && *schedule.getUpTo() <= *previous))
      return op.emitOpError("has a schedule that no token count reaches");
    previous = schedule.getUpTo();
  }
  if (previous)
    return op.emitOpError() << "has no schedule for more than " << *previous
                            << " tokens; the last must have no 'up_to'";
  return success();
}

LogicalResult BlockVerifier::verify() {
  if (!op.hasPureBufferSemantics() && !op.hasPureTensorSemantics())
    return op.emitOpError("mixes tensors and memrefs");
  if (op.getInputType().getRank() == 0)
    return op.emitOpError(
        "input has rank 0, but needs a dimension of features");
  for (int64_t size : op.getInputType().getShape())
    shape.push_back({size, "input"});
  if (routing &&
      (failed(verifyExtra("the experts of route", routing->experts)) ||
       failed(verifyExtra("the weights of route", routing->weights))))
    return failure();

  SmallVector<Projection, 2> projections = op.getProjections();
  for (auto [projection, name] :
       llvm::zip(projections, std::array{"hidden", "epilogue"}))
    if (failed(verifyProjection(projection, name)))
      return failure();

  if (failed(verifyShape("outs", op.getInitType(), getSizes())))
    return failure();
  Type yielded = projections.back().getYielded().getType();
  if (routing && !yielded.isF32())
    return op.emitOpError() << "the epilogue yields " << yielded
                            << ", but experts are added in f32";
  if (!routing && yielded != op.getInitType().getElementType())
    return op.emitOpError() << "yields " << yielded << ", but outs holds "
                            << op.getInitType().getElementType();
  if (!op.getSchedulesAttr())
    return success();
  return op.getSchedules<GpuScheduleAttr>().empty()
             ? verifySchedules<ScheduleAttr>(projections.size())
             : verifySchedules<GpuScheduleAttr>(projections.size());
}

LogicalResult glu::verifyBlock(BlockOpInterface op) {
  return BlockVerifier(op).verify();
}
