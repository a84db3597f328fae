add_executable(glu-opt glu-opt.cpp)
target_link_libraries(glu-opt PRIVATE GluCompiler)
