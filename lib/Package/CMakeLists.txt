# What `find_package(Glu)` reads. This comes after all libraries.
include(CMakePackageConfigHelpers)
get_property(libraries GLOBAL PROPERTY GLU_LIBRARIES)
configure_file(GluConfig.cmake.in GluConfig.cmake @ONLY)
write_basic_package_version_file(GluConfigVersion.cmake
  COMPATIBILITY SameMinorVersion)

install(EXPORT GluTargets COMPONENT development DESTINATION lib/cmake/Glu)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/GluConfig.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/GluConfigVersion.cmake
  COMPONENT development DESTINATION lib/cmake/Glu)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/
  COMPONENT development DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
  PATTERN CMakeFiles EXCLUDE)
