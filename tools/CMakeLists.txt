add_subdirectory(glu-bench)
add_subdirectory(glu-opt)
