glu_library(GluTransformOps
  GluTransformOps.cpp
  LINK GluTransforms)
