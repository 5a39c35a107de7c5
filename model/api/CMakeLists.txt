add_library(gnnengine SHARED c_api.cpp)
add_library(gnnengine::gnnengine ALIAS gnnengine)
target_include_directories(gnnengine PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(gnnengine PROPERTIES VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH} SOVERSION 1
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# -z nodelete keeps the library mapped after dlclose, because its worker threads are still running.
target_link_options(gnnengine PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--as-needed LINKER:-z,nodelete)
target_link_libraries(gnnengine PRIVATE gnnengine_internal)
include(private_hdf5.cmake)

include(fortran.cmake)
gnnengine_add_fortran_module(${CMAKE_CURRENT_SOURCE_DIR}/include/gnnengine/gnnengine.f90)

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/gnnengine)
configure_package_config_file(gnnengine-config.cmake.in gnnengine-config.cmake
  INSTALL_DESTINATION ${package_directory} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(gnnengine-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH includes_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(gnnengine.pc.in gnnengine.pc @ONLY)

install(TARGETS gnnengine EXPORT gnnengine-targets)
install(EXPORT gnnengine-targets NAMESPACE gnnengine:: DESTINATION ${package_directory})
install(DIRECTORY include/gnnengine TYPE INCLUDE)
install(FILES fortran.cmake ${CMAKE_CURRENT_BINARY_DIR}/gnnengine-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/gnnengine-config-version.cmake DESTINATION ${package_directory})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gnnengine.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
