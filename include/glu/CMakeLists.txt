add_subdirectory(Conversion)
add_subdirectory(Dialect/Glu/IR)
add_subdirectory(Dialect/Glu/Transforms)
add_subdirectory(Schedule)
