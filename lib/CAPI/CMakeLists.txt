glu_library(GluC SHARED NO_MLIR
  Call.cpp
  Kernel.cpp
  Optimize.cpp
  Session.cpp)
add_dependencies(GluC glu-headers)
set_source_files_properties(Kernel.cpp PROPERTIES
  COMPILE_DEFINITIONS GLU_VERSION="${PROJECT_VERSION}")
target_link_libraries(GluC PRIVATE GluRunner)

# The build ID is part of the key of a cached kernel.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(GluC PRIVATE
  LINKER:--build-id=sha1 LINKER:--version-script=${exports})
set_target_properties(GluC PROPERTIES LINK_DEPENDS ${exports})
