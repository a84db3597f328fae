//===- ObjectCode.cpp - From the LLVM dialect to machine code -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/ObjectCode.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::glu;

static std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const CpuTarget &target, Location loc) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });

  llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backEnd) {
    emitError(loc) << error;
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(backEnd->createTargetMachine(
      triple, target.cpu, llvm::join(target.features, ","),
      llvm::TargetOptions(), llvm::Reloc::PIC_));
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  // Register tiles come unrolled; the vectorizer is for the leftover ops.
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = false;
  tuning.LoopVectorization = true;
  llvm::PassBuilder builder(&machine, tuning);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O2)
      .run(module, modules);
}

/// LLVM 22 turns an AVX-512 store of one lane into a scalar store itself, but
/// forgets a truncation that it had folded in, and writes past the element.
static void scalarizeSingleLaneStores(llvm::Function &function) {
  for (llvm::Instruction &instruction :
       llvm::make_early_inc_range(llvm::instructions(function))) {
    auto *store = dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != llvm::Intrinsic::masked_store)
      continue;
    llvm::APInt lanes = llvm::possiblyDemandedEltsInMask(store->getArgOperand(2));
    if (!lanes.isPowerOf2() || !isa<llvm::Constant>(store->getArgOperand(2)))
      continue;
    llvm::IRBuilder<> b(store);
    unsigned lane = lanes.logBase2();
    llvm::Value *element = b.CreateExtractElement(store->getArgOperand(0), lane);
    llvm::Value *address =
        b.CreateConstGEP1_64(element->getType(), store->getArgOperand(1), lane);
    b.CreateAlignedStore(element, address, llvm::Align(1));
    store->eraseFromParent();
  }
}

std::unique_ptr<llvm::MemoryBuffer> glu::emitObject(ModuleOp module,
                                                    const CpuTarget &target) {
  std::unique_ptr<llvm::TargetMachine> machine =
      createTargetMachine(target, module.getLoc());
  if (!machine)
    return nullptr;

  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> code = translateModuleToLLVMIR(module, context);
  if (!code)
    return nullptr;
  code->setTargetTriple(machine->getTargetTriple());
  code->setDataLayout(machine->createDataLayout());
  optimize(*code, *machine);
  llvm::for_each(*code, scalarizeSingleLaneStores);

  auto object = llvm::orc::SimpleCompiler(*machine)(*code);
  if (!object) {
    module.emitError(toString(object.takeError()));
    return nullptr;
  }
  return std::move(*object);
}
