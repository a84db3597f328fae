glu_library(GluTensor
  Encoding.cpp
  HostTensor.cpp
  Npy.cpp
  Safetensors.cpp
  StoredTensor.cpp
  Values.cpp
  LINK GluRuntime)
