glu_library(GluLeftovers
  ExpandShapes.cpp
  InsertChecks.cpp
  OutlineLinalg.cpp
  PreBufferize.cpp
  LINK GluConversionCommon)
