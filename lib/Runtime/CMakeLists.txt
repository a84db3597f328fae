add_library(GluRuntime STATIC
  Buffer.cpp
  Threads.cpp)
target_link_libraries(GluRuntime PUBLIC OpenMP::OpenMP_CXX)
