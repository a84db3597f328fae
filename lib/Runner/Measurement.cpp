//===- Measurement.cpp - The time of a compiled function ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "glu/Runner/Measurement.h"

#include "Isolate.h"
#include "Routings.h"
#include "glu/Benchmark/Roofline.h"
#include "glu/Runner/ColdRuns.h"
#include "glu/Runtime/Threads.h"

using namespace mlir;
using namespace mlir::glu;

constexpr double kBudgetMilliseconds = 1000;

/// The rows of the first argument of dynamic shape; token ids are a row each.
static int64_t countTokens(func::FuncOp entry, ArrayRef<HostTensor> arguments) {
  for (auto [declared, tensor] :
       llvm::zip_equal(entry.getArgumentTypes(), arguments)) {
    RankedTensorType type = tensor.getType();
    if (isa<TensorType>(declared) && declared != type)
      return ShapedType::getNumElements(
          type.getShape().drop_back(isa<FloatType>(type.getElementType())));
  }
  return 1;
}

static std::optional<Workload> findWorkload(func::FuncOp entry,
                                            ArrayRef<HostTensor> arguments,
                                            Activations activations) {
  OwningOpRef<ModuleOp> fused = isolateFused(entry);
  if (!fused)
    return std::nullopt;
  auto getUse = [&](Operation *mixture) -> std::optional<ExpertUse> {
    if (auto routing =
            RoutingArgument::get(mixture, entry.getName(), arguments))
      return routing->countUse(arguments[routing->getPosition()]);
    return std::nullopt;
  };
  return countWorkload(*fused, countTokens(entry, arguments), activations,
                       getUse);
}

llvm::Expected<Measurement> glu::measure(func::FuncOp entry,
                                         const Executable &executable,
                                         ArrayRef<HostTensor> arguments,
                                         const RunOptions &options) {
  Measurement measurement;
  std::optional<Workload> workload;
  int64_t weightBytes = 0;
  {
    // The copies must be gone before the roofline takes its own memory.
    auto cold = ColdRuns::bind(entry, executable, arguments, options);
    if (!cold)
      return cold.takeError();
    measurement.medianMilliseconds = cold->time(kBudgetMilliseconds);
    measurement.runs = cold->getRuns();
    measurement.copies = cold->getCopies();
    weightBytes = cold->getWeightBytes();
    if (cold->isCold() && executable.getDevice() == Device::Cpu)
      workload = findWorkload(entry, arguments, executable.getActivations());
  }
  if (workload && workload->weightBytes <= weightBytes) {
    measurement.expertsTouched = workload->expertsTouched;
    measurement.rooflineMilliseconds =
        measureRoofline(std::min(options.threads, getAvailableThreads()))
            .getMilliseconds(*workload);
  }
  return measurement;
}
