glu_library(GluTransforms
  Decompose.cpp
  LINK GluDialect)
