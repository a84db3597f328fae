glu_library(GluConversionCommon
  KernelBuilder.cpp
  Outliner.cpp
  SizeChecks.cpp
  LINK GluDialect)
