glu_library(GluCallingConvention
  AbiBuilder.cpp
  EntryPoints.cpp
  LowerLaunches.cpp
  LowerToContext.cpp
  ParallelLoops.cpp
  PlanMemory.cpp
  SizeEvaluator.cpp
  LINK GluConversionCommon GluSchedule)
