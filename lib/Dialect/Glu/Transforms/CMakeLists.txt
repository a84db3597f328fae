glu_library(GluTransforms
  Bufferization.cpp
  Decompose.cpp
  Tiling.cpp
  LINK GluDialect)
