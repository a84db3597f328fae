glu_library(GluTensor
  HostTensor.cpp
  LINK GluRuntime)
