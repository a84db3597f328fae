//===- Reference.cpp - What a program gives in f64 ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Reference.h"

#include "Isolate.h"
#include "glu/Compiler/Executable.h"
#include "glu/Dialect/Glu/IR/GluOps.h"
#include "glu/Dialect/Glu/Transforms/Passes.h"
#include "glu/Tensor/Errors.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/Transforms/TileUsingInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::glu;

double Reference::getTolerance() const {
  if (precision.isBF16())
    return 4e-2;
  if (precision.isF16())
    return 5e-3;
  return precision.isF32() ? 1e-4 : 1e-10;
}

/// Narrow weights alone lose nothing: only what is computed counts.
static FloatType findPrecision(ModuleOp decomposed) {
  FloatType precision = Float64Type::get(decomposed.getContext());
  decomposed.walk([&](Operation *op) {
    if (!op->hasTrait<OpTrait::Elementwise>() ||
        isa<arith::BitcastOp, arith::SelectOp>(op))
      return;
    for (Type result : op->getResultTypes())
      if (auto type = dyn_cast<FloatType>(getElementTypeOrSelf(result));
          isa_and_present<BFloat16Type, Float16Type, Float32Type>(type) &&
          type.getFPMantissaWidth() < precision.getFPMantissaWidth())
        precision = type;
  });
  return precision;
}

/// Decomposed, a mixture gathers matrices for each choice. Those of all tokens
/// at once would outgrow the memory.
static LogicalResult runMixturesByToken(ModuleOp module) {
  module.getContext()
      ->loadDialect<affine::AffineDialect, scf::SCFDialect,
                    tensor::TensorDialect>();
  IRRewriter rewriter(module.getContext());
  WalkResult result = module.walk([&](MoeOp op) {
    SmallVector<OpFoldResult> oneToken(op.getInit().getType().getRank() - 1,
                                       rewriter.getIndexAttr(1));
    FailureOr<scf::SCFTilingResult> tiled =
        scf::tileUsingSCF(rewriter, cast<TilingInterface>(*op),
                          scf::SCFTilingOptions().setTileSizes(oneToken));
    if (failed(tiled))
      return WalkResult::interrupt();
    rewriter.replaceOp(op, tiled->replacements);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult runPass(std::unique_ptr<Pass> pass, ModuleOp module) {
  PassManager manager(module.getContext());
  manager.addPass(std::move(pass));
  return manager.run(module);
}

llvm::Expected<Reference>
glu::computeReference(func::FuncOp entry, ArrayRef<HostTensor> arguments) {
  SilenceRemarks silence(entry.getContext());
  auto cannotCompile = [] {
    return makeError("cannot compile the f64 reference");
  };
  OwningOpRef<ModuleOp> module = isolate(entry);
  if (!module || failed(runMixturesByToken(*module)) ||
      failed(runPass(createGluDecomposePass(), *module)))
    return cannotCompile();
  FloatType precision = findPrecision(*module);
  if (failed(runPass(createGluWidenToF64Pass(), *module)))
    return cannotCompile();

  CompileOptions options;
  options.entry = entry.getName();
  options.plain = true;
  std::unique_ptr<Executable> executable =
      Executable::compile(*module, options);
  if (!executable)
    return cannotCompile();
  llvm::Expected<Invocation> invocation = executable->bind(arguments, {});
  if (llvm::Error error =
          invocation ? invocation->run() : invocation.takeError())
    return makeError("in the f64 reference: {0}",
                     llvm::toString(std::move(error)));
  return Reference{llvm::to_vector(invocation->getResults()), precision};
}
