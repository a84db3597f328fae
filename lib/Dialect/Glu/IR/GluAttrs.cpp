//===- GluAttrs.cpp - Layouts and schedules -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluAttrs.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::glu;

#include "glu/Dialect/Glu/IR/GluEnums.cpp.inc"

// The short form of an array would print too few digits.
static ParseResult parseTable(AsmParser &parser, DenseF32ArrayAttr &table) {
  return parser.parseAttribute(table);
}

static void printTable(AsmPrinter &printer, DenseF32ArrayAttr table) {
  printer.printAttribute(table);
}

#define GET_ATTRDEF_CLASSES
#include "glu/Dialect/Glu/IR/GluAttrs.cpp.inc"

void GluDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "glu/Dialect/Glu/IR/GluAttrs.cpp.inc"
      >();
}

using ErrorEmitter = function_ref<InFlightDiagnostic()>;

LogicalResult FactorAttr::verify(ErrorEmitter emitError, Role role,
                                 int64_t group, bool isUnsigned) {
  if (group < 0 || group % 16 != 0 || group > (1 << 20))
    return emitError() << "'group' is " << group
                       << ", but must be a multiple of 16, up to 2^20";
  return success();
}

LogicalResult QuantizationAttr::verify(ErrorEmitter emitError,
                                       IntegerType codeType,
                                       ArrayRef<FactorAttr> factors,
                                       int64_t perByte, int64_t zero,
                                       DenseF32ArrayAttr table, Type result) {
  int64_t bits = codeType.getWidth();
  if (codeType.isSignless() || !llvm::is_contained({4, 5, 6, 8}, bits))
    return emitError()
           << "codes must be signed or unsigned and have 4, 5, 6 or 8 bits, "
              "as si8 and ui4 do";
  if (perByte != 1 && (perByte != 2 || bits != 4))
    return emitError() << "'per_byte' must be 1, or 2 with codes of 4 bits";
  if (zero < -256 || zero > 256)
    return emitError() << "'zero' must be from -256 to 256";
  if (table && (codeType.isSigned() || table.size() != 1 << bits))
    return emitError() << "a table needs unsigned codes, and " << (1 << bits)
                       << " entries";
  if (!isa<Float32Type, BFloat16Type, Float16Type>(result))
    return emitError() << "'result' must be f32, bf16 or f16";
  return success();
}

LogicalResult LayoutAttr::verify(ErrorEmitter emitError, Order order, Part part,
                                 ArrayRef<int64_t> matrixShape,
                                 QuantizationAttr quantization) {
  if (order != Order::Panels && order != Order::Compact) {
    if (!matrixShape.empty())
      return emitError() << "only panels state the shape of their matrix";
    return success();
  }
  if (quantization && quantization.getPerByte() != 1)
    return emitError() << "panels take no 'per_byte'";
  if (part != Part::Whole)
    return emitError() << "panels hold a whole matrix, not a part";
  if (matrixShape.size() != 2 || matrixShape[0] < 0 || matrixShape[1] < 0)
    return emitError()
           << "panels must state their matrix: of [features, units]";
  return success();
}

/// The upper limits keep every offset that a kernel derives from a schedule
/// far from overflow.
static LogicalResult verifyRange(ErrorEmitter emitError, StringRef name,
                                 int64_t value, int64_t limit) {
  if (value < 1 || value > limit)
    return emitError() << "'" << name << "' is " << value
                       << ", but must be from 1 to " << limit;
  return success();
}

constexpr int64_t kMaxTileSide = 32;
constexpr int64_t kMaxBlockSide = 1 << 16;

LogicalResult TilingAttr::verify(ErrorEmitter emitError, Form form,
                                 int64_t tokens, int64_t vectors, int64_t depth,
                                 int64_t width, int64_t prefetch) {
  if (prefetch != 0 &&
      failed(verifyRange(emitError, "prefetch", prefetch, kMaxBlockSide)))
    return failure();
  return success(
      succeeded(verifyRange(emitError, "tokens", tokens, kMaxTileSide)) &&
      succeeded(verifyRange(emitError, "vectors", vectors, kMaxTileSide)) &&
      succeeded(verifyRange(emitError, "depth", depth, kMaxBlockSide)) &&
      succeeded(verifyRange(emitError, "width", width, kMaxBlockSide)));
}

static LogicalResult verifyUpTo(ErrorEmitter emitError,
                                std::optional<int64_t> upTo) {
  if (upTo && *upTo < 1)
    return emitError() << "'up_to' is " << *upTo << ", but must be positive";
  return success();
}

LogicalResult ScheduleAttr::verify(ErrorEmitter emitError,
                                   std::optional<int64_t> upTo, int64_t block,
                                   ArrayRef<TilingAttr> tilings) {
  return success(
      succeeded(verifyUpTo(emitError, upTo)) &&
      succeeded(verifyRange(emitError, "block", block, kMaxBlockSide)));
}

LogicalResult GpuTilingAttr::verify(ErrorEmitter emitError, GpuForm form,
                                    ArrayRef<int64_t> warps, int64_t tokens,
                                    int64_t units, int64_t depth,
                                    int64_t stages, int64_t split,
                                    int64_t cluster, GpuTilingAttr fallback) {
  if (form == GpuForm::Warps) {
    if (warps.size() != 3)
      return emitError() << "'warps' needs a grid: [tokens, units, features]";
    if (cluster != 1 || fallback)
      return emitError() << "'warps' takes neither 'cluster' nor 'fallback'";
  } else {
    if (!warps.empty() || split != 1)
      return emitError() << "only 'warps' takes a grid and 'split'";
    if (!fallback || fallback.getForm() != GpuForm::Warps)
      return emitError() << "'" << stringifyGpuForm(form)
                         << "' needs a 'fallback' of the form 'warps'";
  }

  constexpr int64_t kMaxSide = 1024, kMaxCount = 32;
  SmallVector<std::tuple<StringRef, int64_t, int64_t>> ranges{
      {"tokens", tokens, kMaxSide}, {"units", units, kMaxSide},
      {"depth", depth, kMaxSide},   {"stages", stages, kMaxCount},
      {"split", split, kMaxCount},  {"cluster", cluster, 2}};
  for (int64_t count : warps)
    ranges.emplace_back("warps", count, kMaxCount);
  for (auto [name, value, limit] : ranges)
    if (failed(verifyRange(emitError, name, value, limit)))
      return failure();
  return success();
}

LogicalResult GpuScheduleAttr::verify(ErrorEmitter emitError,
                                      std::optional<int64_t> upTo,
                                      ArrayRef<GpuTilingAttr> tilings) {
  return verifyUpTo(emitError, upTo);
}
