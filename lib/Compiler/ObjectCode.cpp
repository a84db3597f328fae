//===- ObjectCode.cpp - From the LLVM dialect to machine code -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Compiler/ObjectCode.h"

#include "InstructionSet.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::glu;

void glu::initializeBackEnds() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
    llvm::InitializeAllAsmParsers();
  });
}

static std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const CpuTarget &target, Location loc) {
  initializeBackEnds();
  llvm::Triple triple(target.triple);
  std::string error;
  const llvm::Target *backEnd =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!backEnd) {
    emitError(loc) << error;
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(backEnd->createTargetMachine(
      triple, getBaselineCpu(target), /*Features=*/"", llvm::TargetOptions(),
      llvm::Reloc::PIC_));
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

std::unique_ptr<llvm::MemoryBuffer>
glu::emitCode(ModuleOp module, const CpuTarget &target, CodeFormat format) {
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
  selectInstructions(*code, target);
  optimize(*code, *machine);
  guardEntryPoints(*code, target);

  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  if (format == CodeFormat::LLVMIR) {
    stream << *code;
  } else {
    llvm::legacy::PassManager passes;
    if (machine->addPassesToEmitFile(
            passes, stream, /*DwoOut=*/nullptr,
            format == CodeFormat::Object
                ? llvm::CodeGenFileType::ObjectFile
                : llvm::CodeGenFileType::AssemblyFile)) {
      emitError(module.getLoc())
          << "LLVM cannot emit code for " << target.triple;
      return nullptr;
    }
    passes.run(*code);
  }
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(
      std::move(bytes), /*RequiresNullTerminator=*/false);
}
