glu_library(GluSchedule
  CpuTarget.cpp
  Geometry.cpp
  GpuGeometry.cpp
  GpuTarget.cpp
  Neighbours.cpp
  Pack.cpp
  Plan.cpp
  PlanGpu.cpp
  LINK GluDialect)
