glu_library(GluConversionCommon
  KernelBuilder.cpp
  KernelCalls.cpp
  Matrix.cpp
  Outliner.cpp
  SizeChecks.cpp
  LINK GluDialect)
