glu_library(GluCompiler
  Cache.cpp
  Compile.cpp
  Executable.cpp
  InputHints.cpp
  InstructionSet.cpp
  Loader.cpp
  ObjectCode.cpp
  Pipelines.cpp
  Registration.cpp
  Target.cpp
  LINK GluCallingConvention GluLeftovers GluMathToArith GluSchedule GluTensor GluToNVVM GluToVector GluTransformOps GluTransforms)
