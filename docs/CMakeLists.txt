# The reference pages are generated from the .td files, and checked in so that
# they can be read without a build. `glu-docs` brings them up to date.
set(generated ${PROJECT_BINARY_DIR}/include/glu)
add_custom_target(glu-reference
  COMMAND ${CMAKE_COMMAND} -E copy ${generated}/Dialect/Glu/IR/GluOps.md ops.md
  COMMAND ${CMAKE_COMMAND} -E echo "# Passes" > passes.md
  COMMAND ${CMAKE_COMMAND} -E cat ${generated}/Dialect/Glu/Transforms/Passes.md
          ${generated}/Schedule/Passes.md ${generated}/Conversion/Passes.md
          >> passes.md
  VERBATIM)
add_dependencies(glu-reference glu-headers)

add_custom_target(glu-docs
  COMMAND ${CMAKE_COMMAND} -E copy ops.md passes.md ${CMAKE_CURRENT_SOURCE_DIR})
add_dependencies(glu-docs glu-reference)
