glu_library(GluCompiler
  Executable.cpp
  InputHints.cpp
  ObjectCode.cpp
  Pipelines.cpp
  Registration.cpp
  LINK GluCallingConvention GluLeftovers GluMathToArith GluSchedule GluTensor GluToVector GluTransforms)
