//===- GluDialect.cpp - The glu dialect -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Dialect/Glu/IR/GluOps.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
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

/// Raise this when an op or attribute changes so that older files would mean
/// something else or not load, and upgrade those in `upgradeFromVersion`. A
/// file without a version is of version 1.
constexpr uint64_t kBytecodeVersion = 1;

struct GluBytecodeInterface final : BytecodeDialectInterface {
  explicit GluBytecodeInterface(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(kBytecodeVersion);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (failed(reader.readVarInt(version)))
      return nullptr;
    if (version <= kBytecodeVersion)
      return std::make_unique<DialectVersion>();
    reader.emitError() << "this bytecode has version " << version
                       << " of the glu dialect, but this build reads up to "
                       << kBytecodeVersion << "; use a newer glu-mlir";
    return nullptr;
  }
};
} // namespace

void GluDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "glu/Dialect/Glu/IR/GluOps.cpp.inc"
      >();
  addInterfaces<GluBytecodeInterface, GluInlinerInterface>();
}
