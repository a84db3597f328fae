glu_library(GluMathToArith
  BF16AsI16.cpp
  ExpandMath.cpp
  Functions.cpp
  NarrowFloats.cpp
  LINK GluTransforms)
