# A user's compiler may have another OpenMP than this code was built for.
add_library(GluOpenMP INTERFACE)
target_link_libraries(GluOpenMP INTERFACE $<BUILD_INTERFACE:OpenMP::OpenMP_CXX>
  "$<INSTALL_INTERFACE:${OpenMP_CXX_LIBRARIES}>")
install(TARGETS GluOpenMP EXPORT GluTargets)

glu_library(GluRuntime NO_MLIR
  Buffer.cpp
  Threads.cpp
  LINK GluOpenMP)
