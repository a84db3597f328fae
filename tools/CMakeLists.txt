add_subdirectory(glu-bench)
add_subdirectory(glu-compile)
add_subdirectory(glu-opt)
add_subdirectory(glu-run)
