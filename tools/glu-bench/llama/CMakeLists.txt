# llama.cpp's library alone, on the ggml that ../ggml built into ${GGML}.
cmake_minimum_required(VERSION 3.20)
project(LlamaPeer C CXX)

set(BUILD_SHARED_LIBS ON)
# Its time goes to ggml, so more would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# The registry of back ends, which the other benchmark does without.
add_library(ggml
  ${SOURCE}/ggml/src/ggml-backend-dl.cpp
  ${SOURCE}/ggml/src/ggml-backend-reg.cpp)
target_include_directories(ggml PUBLIC ${SOURCE}/ggml/include)
target_compile_definitions(ggml PUBLIC GGML_USE_CPU)
target_compile_features(ggml PRIVATE cxx_std_17)
target_link_libraries(ggml PUBLIC
  ${GGML}/libggml-base.so ${GGML}/libggml-cpu.so ${CMAKE_DL_LIBS})

add_subdirectory(${SOURCE} llama EXCLUDE_FROM_ALL)
set_target_properties(llama PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PACKAGE}/lib)
