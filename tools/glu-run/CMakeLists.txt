add_executable(glu-run EXCLUDE_FROM_ALL glu-run.cpp)
target_link_libraries(glu-run PRIVATE GluRunner)
