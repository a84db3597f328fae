//===- InstructionSet.cpp - The instructions that code may use ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "InstructionSet.h"

#include "glu-c/Abi.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/IntrinsicsAArch64.h"
#include "llvm/IR/Module.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;
using mlir::glu::CpuTarget;

namespace {
enum Register { Eax, Ebx, Ecx, Edx };

/// The bits of XCR0 that say that the system saves a set of registers.
enum RegisterState : uint32_t { Xmm = 0, Ymm = 0x6, Zmm = 0xe6 };

/// An x86 extension, by LLVM's name and the bit with which `cpuid` reports it.
struct Extension {
  StringLiteral name;
  uint32_t leaf, subleaf;
  Register word;
  unsigned bit;
  RegisterState state = Xmm;
};
} // namespace

constexpr uint32_t kExtendedLeaves = 0x80000000;
constexpr Extension kXgetbv{"osxsave", 1, 0, Ecx, 27};
/// On AArch64, the bit is that of Linux's AT_HWCAP.
constexpr Extension kDotProduct{"dotprod", 0, 0, Eax, 20};

/// A message names the first that is missing.
constexpr Extension kExtensions[] = {
    {"avx", 1, 0, Ecx, 28, Ymm},     {"avx2", 7, 0, Ebx, 5},
    {"fma", 1, 0, Ecx, 12},          {"f16c", 1, 0, Ecx, 29},
    {"avx512f", 7, 0, Ebx, 16, Zmm}, {"avx512bw", 7, 0, Ebx, 30},
    {"avx512cd", 7, 0, Ebx, 28},     {"avx512dq", 7, 0, Ebx, 17},
    {"avx512vl", 7, 0, Ebx, 31},     {"avx512bf16", 7, 1, Eax, 5},
    {"avx512vbmi", 7, 0, Ecx, 1},    {"avx512vnni", 7, 0, Ecx, 11},
    {"avxvnni", 7, 1, Eax, 4},       {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},          {"lzcnt", kExtendedLeaves + 1, 0, Ecx, 5},
    {"popcnt", 1, 0, Ecx, 23},       {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},         {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20}};

static bool isX86(const CpuTarget &target) {
  return Triple(target.triple).isX86();
}

/// All else that AArch64 code uses is part of its baseline.
static bool usesDotProduct(const Module &module) {
  return any_of(module, [](const Function &function) {
    return function.getIntrinsicID() == Intrinsic::aarch64_neon_sdot;
  });
}

static SmallVector<Extension> getExtensions(const Module &module,
                                            const CpuTarget &target) {
  if (usesDotProduct(module))
    return {kDotProduct};
  StringMap<bool> present;
  for (const Extension &extension : kExtensions) {
    if (!is_contained(target.features, ("+" + extension.name).str()))
      continue;
    present[extension.name] = true;
    X86::updateImpliedFeatures(extension.name, /*Enabled=*/true, present);
  }
  return filter_to_vector(kExtensions, [&](const Extension &extension) {
    return present.lookup(extension.name);
  });
}

StringRef mlir::glu::getBaselineCpu(const CpuTarget &target) {
  return isX86(target) ? "x86-64" : "generic";
}

/// As attributes, these hold even if another tool compiles the IR.
static void setInstructions(Function &function, const CpuTarget &target,
                            ArrayRef<Extension> extensions) {
  std::string features = isX86(target) ? "+sse2" : "+neon";
  for (const Extension &extension : extensions)
    features += (",+" + extension.name).str();
  function.addFnAttr("target-cpu", mlir::glu::getBaselineCpu(target));
  function.addFnAttr("target-features", features);
  function.addFnAttr("tune-cpu", target.cpu);
}

void mlir::glu::selectInstructions(Module &module, const CpuTarget &target) {
  SmallVector<Extension> extensions = getExtensions(module, target);
  for (Function &function : module)
    if (!function.isDeclaration())
      setInstructions(function, target, extensions);
}

namespace {
/// Fills a function that returns what the CPU lacks as a message, or null.
class CheckBuilder : IRBuilder<> {
public:
  CheckBuilder(Function &check, StringRef cpu)
      : IRBuilder<>(BasicBlock::Create(check.getContext(), "", &check)),
        check(check), cpu(cpu) {}

  void emit(ArrayRef<Extension> extensions) {
    for (const Extension &extension : extensions) {
      require(has(extension), "this CPU lacks " + extension.name);
      if (extension.state == Xmm)
        continue;
      std::string disabled =
          ("the operating system has not enabled " + extension.name).str();
      require(has(kXgetbv), disabled);
      require(hasBits(readXcr0(), extension.state), disabled);
    }
    CreateRet(ConstantPointerNull::get(getPtrTy()));
  }

private:
  Value *execute(StringRef instruction, StringRef constraints,
                 ArrayRef<Value *> inputs, unsigned outputs) {
    auto words = [&](size_t count) {
      return SmallVector<Type *>(count, getInt32Ty());
    };
    auto *type = FunctionType::get(StructType::get(Context, words(outputs)),
                                   words(inputs.size()), /*isVarArg=*/false);
    return CreateCall(InlineAsm::get(type, instruction, constraints,
                                     /*hasSideEffects=*/true),
                      inputs);
  }

  Value *cpuid(uint32_t leaf, uint32_t subleaf, Register word) {
    Value *&words = leaves[{leaf, subleaf}];
    if (!words)
      words = execute("cpuid", "={ax},={bx},={cx},={dx},{ax},{cx}",
                      {getInt32(leaf), getInt32(subleaf)}, 4);
    return CreateExtractValue(words, word);
  }

  Value *readXcr0() {
    return CreateExtractValue(
        execute("xgetbv", "={ax},={dx},{cx}", getInt32(0), 2), 0);
  }

  Value *hasBits(Value *word, uint32_t bits) {
    return CreateICmpEQ(CreateAnd(word, bits), getInt32(bits));
  }

  Value *readHardwareCapabilities() {
    constexpr uint64_t kAtHwcap = 16;
    FunctionCallee getauxval = check.getParent()->getOrInsertFunction(
        "getauxval", getInt64Ty(), getInt64Ty());
    return CreateTrunc(CreateCall(getauxval, getInt64(kAtHwcap)), getInt32Ty());
  }

  Value *has(const Extension &extension) {
    if (extension.name == kDotProduct.name)
      return hasBits(readHardwareCapabilities(), 1U << extension.bit);
    // Past the last leaf of a range, `cpuid` answers with another leaf.
    Value *last = cpuid(extension.leaf & kExtendedLeaves, 0, Eax);
    Value *word = cpuid(extension.leaf, extension.subleaf, extension.word);
    Value *exists = CreateICmpUGE(last, getInt32(extension.leaf));
    return CreateAnd(exists, hasBits(word, 1U << extension.bit));
  }

  void require(Value *condition, const Twine &problem) {
    auto *refuse = BasicBlock::Create(Context, "", &check);
    auto *proceed = BasicBlock::Create(Context, "", &check);
    CreateCondBr(condition, proceed, refuse);
    SetInsertPoint(refuse);
    CreateRet(CreateGlobalString(
        (problem + ", which code for " + cpu + " needs").str(), "cpu.message"));
    SetInsertPoint(proceed);
  }

  Function &check;
  StringRef cpu;
  DenseMap<std::pair<uint32_t, uint32_t>, Value *> leaves;
};
} // namespace

/// Fills `guard`, which calls `entry` if `check` passes. A hypervisor makes
/// `cpuid` slow, so `hasPassed` remembers that; threads may race to set it.
static void emitGuard(Function &guard, Function &entry, Function &check,
                      GlobalVariable &hasPassed) {
  auto addBlock = [&] {
    return BasicBlock::Create(guard.getContext(), "", &guard);
  };
  IRBuilder<> b(addBlock());
  BasicBlock *run = addBlock(), *ask = addBlock(), *accept = addBlock(),
             *refuse = addBlock();
  LoadInst *known = b.CreateLoad(b.getInt8Ty(), &hasPassed);
  known->setAtomic(AtomicOrdering::Monotonic);
  b.CreateCondBr(b.CreateIsNotNull(known), run, ask);

  b.SetInsertPoint(run);
  SmallVector<Value *> arguments(make_pointer_range(guard.args()));
  CallInst *status = b.CreateCall(&entry, arguments);
  status->setTailCall();
  b.CreateRet(status);

  b.SetInsertPoint(ask);
  Value *message = b.CreateCall(&check);
  b.CreateCondBr(b.CreateIsNull(message), accept, refuse);

  b.SetInsertPoint(accept);
  b.CreateStore(b.getInt8(1), &hasPassed)->setAtomic(AtomicOrdering::Monotonic);
  b.CreateBr(run);

  b.SetInsertPoint(refuse);
  b.CreateStore(message, b.CreateConstGEP1_64(b.getInt8Ty(), guard.getArg(0),
                                              offsetof(GluContext, message)));
  b.CreateRet(b.getInt32(GLU_DEVICE_ERROR));
}

void mlir::glu::guardEntryPoints(Module &module, const CpuTarget &target) {
  SmallVector<Extension> extensions = getExtensions(module, target);
  if (extensions.empty())
    return;
  auto entries =
      filter_to_vector(make_pointer_range(module), [](Function *function) {
        return !function->isDeclaration() && function->hasExternalLinkage();
      });
  auto addBaselineFunction = [&](llvm::FunctionType *type) {
    auto *function =
        Function::Create(type, Function::ExternalLinkage, "", module);
    setInstructions(*function, target, {});
    return function;
  };

  IRBuilder<> b(module.getContext());
  Function *check = addBaselineFunction(
      llvm::FunctionType::get(b.getPtrTy(), /*isVarArg=*/false));
  check->setName("cpu.check");
  check->setLinkage(Function::InternalLinkage);
  check->addFnAttr(llvm::Attribute::Cold);
  CheckBuilder(*check, target.cpu).emit(extensions);
  auto *hasPassed = new GlobalVariable(
      module, b.getInt8Ty(), /*isConstant=*/false,
      GlobalVariable::InternalLinkage, b.getInt8(0), "cpu.has_passed");

  for (Function *entry : entries) {
    Function *guard = addBaselineFunction(entry->getFunctionType());
    guard->takeName(entry);
    entry->setName(guard->getName() + ".checked");
    entry->setLinkage(Function::InternalLinkage);
    emitGuard(*guard, *entry, *check, *hasPassed);
  }
}
