glu_library(GluCompiler
  Registration.cpp
  LINK GluSchedule GluTransforms)
