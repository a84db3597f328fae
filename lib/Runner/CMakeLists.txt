glu_library(GluRunner
  Arguments.cpp
  Files.cpp
  Measurement.cpp
  Reference.cpp
  Tool.cpp
  LINK GluBenchmark GluCompiler GluTensor)
