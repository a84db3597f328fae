add_executable(glu-run glu-run.cpp)
target_link_libraries(glu-run PRIVATE GluRunner)
