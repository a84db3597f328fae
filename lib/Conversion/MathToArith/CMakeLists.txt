glu_library(GluMathToArith
  ExpandMath.cpp
  Functions.cpp
  NarrowFloats.cpp
  LINK GluTransforms)
