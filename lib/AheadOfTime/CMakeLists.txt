glu_library(GluAheadOfTime
  CHeader.cpp
  SharedLibrary.cpp
  LINK GluCompiler)
set_source_files_properties(SharedLibrary.cpp PROPERTIES
  COMPILE_DEFINITIONS GLU_LLVM_TOOLS_DIR="${LLVM_TOOLS_BINARY_DIR}")

# Each generated header holds a copy of the calling convention.
set(abi_header ${PROJECT_SOURCE_DIR}/include/glu-c/Abi.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${abi_header})
file(READ ${abi_header} abi)
file(CONFIGURE OUTPUT Abi.h.inc CONTENT "R\"abi(@abi@)abi\"" @ONLY)
target_include_directories(GluAheadOfTime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
