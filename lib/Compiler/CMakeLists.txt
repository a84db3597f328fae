glu_library(GluCompiler
  InputHints.cpp
  Registration.cpp
  LINK GluMathToArith GluSchedule GluTransforms)
