cmake_minimum_required(VERSION 3.22)
project(Glu VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Installed programs find the MLIR that they were built with.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "glu-mlir needs MLIR 22, but ${MLIR_DIR} holds "
    "${LLVM_PACKAGE_VERSION}. Set MLIR_DIR to the lib/cmake/mlir of version 22.")
endif()
find_package(OpenMP REQUIRED COMPONENTS CXX)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS}
  ${PROJECT_BINARY_DIR}/include)
include_directories(${PROJECT_SOURCE_DIR}/include)
add_compile_options(-Wall -Wextra -Wno-unused-parameter)
if(NOT LLVM_ENABLE_RTTI)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
endif()

option(GLU_SANITIZE "Build with Clang's ASan and UBSan, and the fuzzer" OFF)
if(GLU_SANITIZE)
  # The function check reads a tag before each callee, which JIT code lacks.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=function
    -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

add_custom_target(glu-headers)
# All that `cmake --install` needs.
add_custom_target(glu-installed)

# glu_tablegen(FILE.td OUTPUT "FLAGS" ...): the generated sources of one file.
function(glu_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    mlir_tablegen(${output} ${flags})
  endwhile()
  file(RELATIVE_PATH target ${PROJECT_SOURCE_DIR}/include
    ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${target} target)
  add_public_tablegen_target(${target})
  add_dependencies(glu-headers ${target})
endfunction()

# glu_library(NAME [SHARED] [NO_MLIR] SOURCE... [LINK LIBRARY...]
#             [COMPONENT C]): a library that is installed and exported.
# add_mlir_library would link a second, static MLIR beside the packaged one.
function(glu_library name)
  cmake_parse_arguments(ARG "SHARED;NO_MLIR" "COMPONENT" "LINK" ${ARGN})
  if(ARG_SHARED)
    add_library(${name} SHARED ${ARG_UNPARSED_ARGUMENTS})
  else()
    add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
  if(NOT ARG_NO_MLIR)
    add_dependencies(${name} glu-headers)
    target_link_libraries(${name} PUBLIC MLIR LLVM)
  endif()
  if(NOT ARG_COMPONENT)
    set(ARG_COMPONENT development)
  endif()
  install(TARGETS ${name} EXPORT GluTargets COMPONENT ${ARG_COMPONENT}
    DESTINATION lib INCLUDES DESTINATION include)
  add_dependencies(glu-installed ${name})
  set_property(GLOBAL APPEND PROPERTY GLU_LIBRARIES ${name})
endfunction()

# glu_tool(NAME LIBRARY...): an installed program, from NAME.cpp.
function(glu_tool name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  install(TARGETS ${name} COMPONENT tools DESTINATION bin)
  add_dependencies(glu-installed ${name})
endfunction()

add_subdirectory(include/glu)
add_subdirectory(lib)
add_subdirectory(lib/Package)
add_subdirectory(tools)
if(SKBUILD)
  add_subdirectory(lib/Bindings/Python/Wheel)
else()
  add_subdirectory(docs)
  add_subdirectory(test)
endif()
