add_subdirectory(glu-opt)
