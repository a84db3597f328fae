glu_library(GluRunner
  Arguments.cpp
  ColdRuns.cpp
  Files.cpp
  Measurement.cpp
  Reference.cpp
  Tool.cpp
  Tuner.cpp
  LINK GluBenchmark GluCompiler GluTensor)
