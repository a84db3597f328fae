glu_library(GluRunner
  Arguments.cpp
  Files.cpp
  Measurement.cpp
  Reference.cpp
  LINK GluBenchmark GluCompiler GluTensor)
