# What the wheel holds besides Python files. libGluC has the only copy of LLVM,
# linked statically and hidden, and also the code of the tools.
if(NOT TARGET GluPython)
  message(FATAL_ERROR "The wheel needs Python's headers (Debian: python3-dev)")
endif()
add_custom_target(glu-wheel DEPENDS GluPython)

# Packaged targets all lead to the shared libraries, so a linker script that
# lists the archives takes the place of those.
get_filename_component(mlir_libraries ${MLIR_DIR}/../.. ABSOLUTE)
file(GLOB archives ${mlir_libraries}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
list(JOIN archives "\"\n\"" archives)
set(script ${CMAKE_CURRENT_BINARY_DIR}/libUpstream.so)
file(CONFIGURE OUTPUT ${script}
  CONTENT "GROUP(\"@archives@\" AS_NEEDED(-lz -lzstd))\n" @ONLY)
foreach(library MLIR LLVM)
  get_target_property(configurations ${library} IMPORTED_CONFIGURATIONS)
  foreach(configuration ${configurations})
    set_property(TARGET ${library}
      PROPERTY IMPORTED_LOCATION_${configuration} ${script})
  endforeach()
endforeach()
target_link_options(GluC PRIVATE LINKER:--gc-sections,--no-undefined,-s)

add_library(GluTools STATIC)
set_target_properties(GluTools PROPERTIES LINKER_LANGUAGE CXX)
target_link_libraries(GluC PRIVATE GluTools)
foreach(tool glu-compile glu-lsp-server glu-opt glu-run)
  # Renaming `main` afterwards leaves the compiler's work to a ccache.
  get_target_property(libraries ${tool} LINK_LIBRARIES)
  add_library(${tool}-main OBJECT ${PROJECT_SOURCE_DIR}/tools/${tool}/${tool}.cpp)
  target_link_libraries(${tool}-main PRIVATE ${libraries})
  string(MAKE_C_IDENTIFIER gluMain-${tool} main)
  add_custom_command(OUTPUT ${tool}.o
    COMMAND ${CMAKE_OBJCOPY} --redefine-sym main=${main}
            $<TARGET_OBJECTS:${tool}-main> ${tool}.o
    DEPENDS ${tool}-main $<TARGET_OBJECTS:${tool}-main>)
  target_sources(GluTools PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${tool}.o)
  target_link_libraries(GluTools PRIVATE ${libraries})
  target_link_options(GluC PRIVATE LINKER:--undefined=${main})

  add_executable(${tool}-launcher launcher.c)
  target_compile_definitions(${tool}-launcher PRIVATE GLU_MAIN=${main})
  target_link_libraries(${tool}-launcher PRIVATE GluC)
  set_target_properties(${tool}-launcher PROPERTIES OUTPUT_NAME ${tool}
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  list(APPEND launchers ${tool}-launcher)
endforeach()
add_dependencies(glu-wheel ${launchers})

set_target_properties(GluC GluPython ${launchers} PROPERTIES
  INSTALL_RPATH_USE_LINK_PATH OFF BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(GluPython PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(GluC ${launchers} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS GluPython COMPONENT wheel DESTINATION glu_mlir)
install(TARGETS GluC GluCudaRuntime COMPONENT wheel DESTINATION glu_mlir/lib)
install(TARGETS ${launchers} COMPONENT wheel DESTINATION glu_mlir/bin)

# Clang's OpenMP runtime is part of LLVM. GCC's comes with the system.
if(OpenMP_omp_LIBRARY)
  file(REAL_PATH ${OpenMP_omp_LIBRARY} openmp)
  install(FILES ${openmp} COMPONENT wheel DESTINATION glu_mlir/lib)
endif()
