add_subdirectory(glu-bench)
add_subdirectory(glu-opt)
add_subdirectory(glu-run)
