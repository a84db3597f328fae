glu_library(GluBenchmark
  PeakProbes.cpp
  Roofline.cpp
  Workload.cpp
  LINK GluDialect GluOpenMP)
