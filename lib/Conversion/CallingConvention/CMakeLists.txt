glu_library(GluCallingConvention
  AbiBuilder.cpp
  EntryPoints.cpp
  LowerToContext.cpp
  ParallelLoops.cpp
  PlanMemory.cpp
  SizeEvaluator.cpp
  LINK GluConversionCommon)
