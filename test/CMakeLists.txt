find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(GLU_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR})
if(NOT GLU_LIT)
  message(WARNING "lit was not found, so there is no check-glu target")
  return()
endif()

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_custom_target(check-glu
  COMMAND ${GLU_LIT} --succinct --verbose --show-unsupported
          ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL)
add_dependencies(check-glu glu-bench glu-installed glu-reference)

if(TARGET GluPython)
  add_dependencies(check-glu GluPython)
endif()

add_subdirectory(StandIn)

if(GLU_SANITIZE)
  add_executable(glu-fuzz-tensors Tensor/Inputs/fuzz.cpp)
  target_link_libraries(glu-fuzz-tensors PRIVATE GluTensor -fsanitize=fuzzer)
  target_compile_options(GluTensor PRIVATE -fsanitize=fuzzer-no-link)
  add_dependencies(check-glu glu-fuzz-tensors)
endif()

# Tests compile these themselves; the target tells clang-tidy how.
add_library(GluTestHost OBJECT EXCLUDE_FROM_ALL Compiler/Inputs/host.c
  glu-bench/Inputs/bad-kernels.cpp
  ../docs/examples/host/host.cpp
  ../lib/Bindings/Python/Wheel/launcher.c)
