//===- CpuTarget.cpp - What the compiler knows of a CPU -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Schedule/CpuTarget.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <unistd.h>

using namespace mlir;
using namespace mlir::glu;

static CpuTarget describeHost() {
  CpuTarget host;
  host.triple = llvm::sys::getProcessTriple();
  host.cpu = llvm::sys::getHostCPUName();
  for (const auto &[feature, enabled] : llvm::sys::getHostCPUFeatures())
    host.features.push_back((enabled ? "+" : "-") + feature.str());
  llvm::sort(host.features);
#ifdef _SC_LEVEL2_CACHE_SIZE
  // Some kernels and hypervisors do not tell.
  if (long bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0)
    host.l1Bytes = bytes;
  if (long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0)
    host.l2Bytes = bytes;
#endif
  return host;
}

static std::optional<CpuTarget> describe(StringRef name) {
  if (name == "native")
    return describeHost();

  CpuTarget target;
  target.cpu = name;
  llvm::Triple triple(llvm::sys::getProcessTriple());
  if (llvm::X86::parseArchX86(name, /*Only64Bit=*/true) != llvm::X86::CK_None) {
    triple.setArch(llvm::Triple::x86_64);
    SmallVector<StringRef> features;
    llvm::X86::getFeaturesForCPU(name, features, /*NeedPlus=*/true);
    for (StringRef feature : features)
      target.features.push_back(feature.str());
  } else if (auto cpu = llvm::AArch64::parseCpu(name)) {
    triple.setArch(llvm::Triple::aarch64);
    if (cpu->getImpliedExtensions().test(llvm::AArch64::AEK_DOTPROD))
      target.features.push_back("+dotprod");
  } else {
    return std::nullopt;
  }
  target.triple = triple.str();
  return target;
}

FailureOr<CpuTarget> CpuTarget::lookup(StringRef name, Location loc) {
  std::optional<CpuTarget> target = describe(name);
  if (!target)
    return emitError(loc) << "unknown target '" << name
                          << "'; use 'native' or an LLVM CPU name such as "
                             "x86-64-v3, znver4 or neoverse-v1";

  auto has = [&](StringRef feature) {
    return llvm::is_contained(target->features, feature);
  };
  if (llvm::Triple(target->triple).isAArch64()) {
    target->integerDot = has("+dotprod") ? IntegerDot::Neon : IntegerDot::None;
    target->lanes = 4;
    target->panelVectors = 3;
    target->registers = 32;
  } else if (has("+avx512bw") && has("+avx512vl")) {
    target->integerDot =
        has("+avx512vnni") ? IntegerDot::Vnni : IntegerDot::Pairs;
    target->lanes = 16;
    target->panelVectors = 2;
    target->registers = 32;
    target->hasBf16Dot = has("+avx512bf16");
  } else if (has("+avx2") && has("+fma") && has("+f16c")) {
    target->integerDot = has("+avxvnni") ? IntegerDot::Vnni : IntegerDot::Pairs;
    target->lanes = 8;
    target->panelVectors = 3;
    target->registers = 16;
  } else {
    return emitError(loc) << "unsupported target '" << name
                          << "': kernels need AVX2 with FMA (x86-64-v3) or "
                             "AArch64 NEON";
  }
  return *target;
}

LogicalResult CpuTarget::verifyRunsHere(Location loc) const {
  CpuTarget host = describeHost();
  StringRef arch = StringRef(triple).split('-').first;
  if (!StringRef(host.triple).starts_with(arch))
    return emitError(loc) << "cannot run code for " << cpu << " (" << arch
                          << ") on this machine (" << host.triple << ")";
  // Hypervisors hide system instructions, which kernels do not use.
  for (StringRef feature : features) {
    bool isUsed = llvm::any_of(
        std::array{"+avx", "+amx", "+bmi", "+gfni", "+sse4a", "+xop", "+fma",
                   "+dotprod"},
        [&](StringRef family) { return feature.starts_with(family); });
    if (isUsed && !llvm::is_contained(host.features, feature))
      return emitError(loc)
             << "cannot run code for " << cpu
             << " on this machine, which lacks " << feature.drop_front();
  }
  return success();
}
