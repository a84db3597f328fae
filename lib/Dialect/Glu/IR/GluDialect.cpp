//===- GluDialect.cpp - The glu dialect -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::glu;

#include "glu/Dialect/Glu/IR/GluDialect.cpp.inc"
#include "glu/Dialect/Glu/IR/GluInterfaces.cpp.inc"

namespace {
struct GluInlinerInterface final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void GluDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "glu/Dialect/Glu/IR/GluOps.cpp.inc"
      >();
  addInterfaces<GluInlinerInterface>();
}
