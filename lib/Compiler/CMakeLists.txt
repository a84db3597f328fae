glu_library(GluCompiler
  Registration.cpp
  LINK GluMathToArith GluSchedule GluTransforms)
