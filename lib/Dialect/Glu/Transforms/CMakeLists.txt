glu_library(GluTransforms
  Bufferization.cpp
  Decompose.cpp
  Tiling.cpp
  WidenToF64.cpp
  LINK GluDialect)
