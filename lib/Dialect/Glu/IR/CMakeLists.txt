glu_library(GluDialect
  BlockVerifier.cpp
  GluAttrs.cpp
  GluDialect.cpp
  GluOps.cpp
  Projection.cpp
  Quantization.cpp)
