glu_library(GluCompiler
  Registration.cpp
  LINK GluTransforms)
