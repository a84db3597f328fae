glu_library(GluRunner
  Arguments.cpp
  ColdRuns.cpp
  Files.cpp
  Measurement.cpp
  Reference.cpp
  Routings.cpp
  Tool.cpp
  Tuner.cpp
  LINK GluBenchmark GluCompiler GluTensor)
