add_executable(glu-compile glu-compile.cpp)
target_link_libraries(glu-compile PRIVATE GluAheadOfTime GluRunner)
