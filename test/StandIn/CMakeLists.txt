# NVIDIA's own header checks the declarations that the launcher makes for itself.
find_path(GLU_CUDA_INCLUDE_DIR cuda.h NO_DEFAULT_PATH
  PATHS ${Python3_SITELIB}/nvidia/cu13/include
        ${Python3_SITELIB}/triton/backends/nvidia/include)
if(NOT GLU_CUDA_INCLUDE_DIR)
  message(STATUS "cuda.h was not found, so the GPU tests will be skipped")
  return()
endif()

add_library(GluCudaStandIn SHARED EXCLUDE_FROM_ALL
  Driver/Driver.cpp
  Driver/Kernels.cpp
  Driver/Streams.cpp
  Driver/TensorMap.cpp
  Instructions/Barrier.cpp
  Instructions/Call.cpp
  Instructions/Conversion.cpp
  Instructions/Copy.cpp
  Instructions/Float.cpp
  Instructions/Integer.cpp
  Instructions/MBarrier.cpp
  Instructions/Matrix.cpp
  Instructions/Memory.cpp
  Instructions/Move.cpp
  Instructions/Warpgroup.cpp
  Machine/DeviceMemory.cpp
  Machine/Machine.cpp
  Machine/Scheduler.cpp
  Machine/SharedMemory.cpp
  Parser/Parser.cpp
  Parser/Statement.cpp
  Parser/Symbols.cpp
  Type.cpp)
target_include_directories(GluCudaStandIn PRIVATE .)
target_include_directories(GluCudaStandIn SYSTEM PRIVATE ${GLU_CUDA_INCLUDE_DIR})
# Like a driver, it loads into any process: no sanitizer, and an LLVM of its own.
target_compile_options(GluCudaStandIn PRIVATE -O2 -fno-sanitize=all)
target_link_options(GluCudaStandIn PRIVATE -fno-sanitize=all
  LINKER:--as-needed LINKER:--exclude-libs,ALL LINKER:--no-undefined)
target_link_libraries(GluCudaStandIn PRIVATE LLVMSupport)
set_target_properties(GluCudaStandIn PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  OUTPUT_NAME cuda
  SOVERSION 1)
add_dependencies(check-glu GluCudaStandIn)
