# Links libgnnengine to a private HDF5 that shares no symbols or state with the host program's. The dynamic loader
# would otherwise bind the calls of the library, and those within a shared HDF5, to whichever HDF5 was loaded first.
if(SERIAL_HDF5_MODULE_NAME STREQUAL "hdf5-serial")
  # Debian and Ubuntu have a static archive, whose symbols exports.map hides. It precedes the shared HDF5 of
  # gnnengine_internal on the link line, so --as-needed drops that.
  find_library(GNNENGINE_HDF5_ARCHIVE libhdf5.a HINTS ${SERIAL_HDF5_LIBRARY_DIRS} NO_DEFAULT_PATH REQUIRED)
  target_link_libraries(gnnengine PRIVATE ${GNNENGINE_HDF5_ARCHIVE} crypto curl sz z ${CMAKE_DL_LIBS})
  target_sources(gnnengine PRIVATE standard_streams.cpp)
  target_link_options(gnnengine PRIVATE LINKER:--wrap=stdout,--wrap=stderr)
  return()
endif()

# conda-forge has only the shared library. A copy of it with prefixed symbols is installed beside libgnnengine.
find_program(GNNENGINE_PATCHELF patchelf REQUIRED)
get_target_property(shared_hdf5 PkgConfig::SERIAL_HDF5 INTERFACE_LINK_LIBRARIES)
list(FILTER shared_hdf5 INCLUDE REGEX "/libhdf5\\.so$")
cmake_path(GET shared_hdf5 PARENT_PATH hdf5_directory)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shared_hdf5})
execute_process(COMMAND ${GNNENGINE_PATCHELF} --print-soname ${shared_hdf5}
  OUTPUT_VARIABLE hdf5_soname OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only --portability ${shared_hdf5}
  OUTPUT_VARIABLE hdf5_symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "([^ @\n]+)[^\n]*" "\\1 gnnengine_private_\\1" renamed_symbols "${hdf5_symbols}")
set(rename_file ${CMAKE_CURRENT_BINARY_DIR}/hdf5_symbols.txt)
file(WRITE ${rename_file} "${renamed_symbols}")

string(REPLACE "lib" "libgnnengine_" private_soname ${hdf5_soname})
set(private_hdf5 $<TARGET_FILE_DIR:gnnengine>/${private_soname})
add_custom_command(TARGET gnnengine POST_BUILD VERBATIM
  COMMAND ${GNNENGINE_PATCHELF} --rename-dynamic-symbols ${rename_file} --output ${private_hdf5} ${shared_hdf5}
  COMMAND ${GNNENGINE_PATCHELF} --set-soname ${private_soname} --set-rpath ${hdf5_directory} ${private_hdf5}
  COMMAND ${GNNENGINE_PATCHELF} --rename-dynamic-symbols ${rename_file} $<TARGET_FILE:gnnengine>
  COMMAND ${GNNENGINE_PATCHELF} --replace-needed ${hdf5_soname} ${private_soname} $<TARGET_FILE:gnnengine>)
set_property(TARGET gnnengine APPEND PROPERTY BUILD_RPATH $ORIGIN)
set_property(TARGET gnnengine APPEND PROPERTY INSTALL_RPATH $ORIGIN)
install(FILES ${private_hdf5} TYPE LIB)
