# An interpreter without the sanitizers' runtime could not load the module.
if(GLU_SANITIZE)
  return()
endif()

# nanobind knows the interpreter of the tests by another name.
if(Python3_EXECUTABLE)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module QUIET)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT TARGET Python::Module OR NOT nanobind_FOUND)
  message(STATUS "Python's headers or nanobind are missing: no glu_mlir")
  return()
endif()

# The bindings use no LLVM, and their time adds to every call.
add_compile_options(-frtti $<$<CONFIG:Release>:-O2>)
nanobind_add_module(GluPython NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN glu_mlir
  Arrays.cpp
  Entry.cpp
  Framework.cpp
  Module.cpp
  Threads.cpp)
target_link_libraries(GluPython PRIVATE GluC ${CMAKE_DL_LIBS})

# With python/ of the build tree on its path, Python finds the package.
set(package ${PROJECT_BINARY_DIR}/python/glu_mlir)
set_target_properties(GluPython PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS glu_mlir/*)
list(FILTER sources EXCLUDE REGEX __pycache__)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
