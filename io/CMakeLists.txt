# Debian's HDF5 compiler wrappers may refer to the MPI build, which VTK depends on. Only the serial library is needed.
find_package(PkgConfig REQUIRED)
pkg_search_module(SERIAL_HDF5 REQUIRED IMPORTED_TARGET GLOBAL hdf5-serial hdf5)
find_package(cereal REQUIRED)
find_package(muparser REQUIRED)
find_package(tomlplusplus REQUIRED)

gnnengine_add_module(util DEPENDS core/mesh LINKS cereal::cereal muparser::muparser tomlplusplus::tomlplusplus)
gnnengine_add_module(hdf5 DEPENDS io/util)
target_include_directories(gnnengine_io_hdf5 SYSTEM PUBLIC ${SERIAL_HDF5_INCLUDE_DIRS})
gnnengine_add_module(dataset DEPENDS io/hdf5)
