add_library(GluBenchServe OBJECT Serve.cpp)
target_link_libraries(GluBenchServe PUBLIC LLVM)

add_executable(glu-bench glu-bench.cpp)
target_link_libraries(glu-bench PRIVATE
  GluBenchServe GluBenchmark GluCompiler GluTensor)
add_custom_target(glu-bench-workers DEPENDS glu-bench)

# `tools/dev bench` installs oneDNN into the build folder when it can.
find_path(onednn_include oneapi/dnnl/dnnl.hpp NO_CACHE
  HINTS ${PROJECT_BINARY_DIR}/onednn/include)
find_library(onednn_library dnnl NO_CACHE HINTS ${PROJECT_BINARY_DIR}/onednn/lib)
if(onednn_include AND onednn_library)
  # The worker uses the interface of version 3; Debian 12 has version 2.
  file(STRINGS ${onednn_include}/oneapi/dnnl/dnnl_version.h onednn_is_recent
    REGEX "define DNNL_VERSION_MAJOR +[3-9]")
endif()
if(onednn_is_recent)
  add_executable(glu-bench-onednn glu-bench-onednn.cpp)
  target_include_directories(glu-bench-onednn SYSTEM PRIVATE ${onednn_include})
  target_link_libraries(glu-bench-onednn PRIVATE GluBenchServe ${onednn_library})
  # conda-forge's build brings a newer libstdc++ than the one linked against.
  target_link_options(glu-bench-onednn PRIVATE LINKER:--allow-shlib-undefined)
  add_dependencies(glu-bench-workers glu-bench-onednn)
endif()
