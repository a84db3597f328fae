glu_library(GluSchedule
  CpuTarget.cpp
  Geometry.cpp
  Pack.cpp
  Plan.cpp
  LINK GluDialect)
