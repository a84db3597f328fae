# A user's compiler may have another OpenMP than this code was built for.
add_library(GluOpenMP INTERFACE)
target_link_libraries(GluOpenMP INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>
  "$<INSTALL_INTERFACE:${OpenMP_CXX_LIBRARIES}>")
install(TARGETS GluOpenMP EXPORT GluTargets)

# glu-compile links this into users' libraries, which must need only libc.
glu_library(GluCudaRuntime NO_MLIR
  CudaDriver.cpp
  CudaLaunch.cpp
  COMPONENT tools)
target_compile_options(GluCudaRuntime PRIVATE -fno-exceptions -fno-sanitize=all)

glu_library(GluRuntime NO_MLIR
  Buffer.cpp
  CudaDevice.cpp
  Threads.cpp
  LINK GluCudaRuntime GluOpenMP)
