add_library(gnnengine_mock_nccl SHARED mock_nccl.cpp)
# A separate output directory hides the mock from programs that need the real library.
set_target_properties(gnnengine_mock_nccl PROPERTIES
  OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(gnnengine_mock_nccl SYSTEM PRIVATE ${GNNENGINE_NCCL_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(gnnengine_mock_nccl PRIVATE gnnengine_options)

target_sources(gnnengine-emulator-tests PRIVATE nccl_test.cpp)
target_link_libraries(gnnengine-emulator-tests PRIVATE gnnengine_nccl gnnengine_mock_nccl)

if(GNNENGINE_MPI)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(GNNENGINE_MPI AND MPI_FOUND)
  add_executable(gnnengine-connect-ranks connect_ranks.cpp
    ${PROJECT_SOURCE_DIR}/tools/cli/command.cpp ${PROJECT_SOURCE_DIR}/tools/cli/progress.cpp
    ${PROJECT_SOURCE_DIR}/tools/cli/train/mpi_communicator.cpp)
  target_compile_definitions(gnnengine-connect-ranks PRIVATE GNNENGINE_HAS_MPI)
  target_link_libraries(gnnengine-connect-ranks PRIVATE gnnengine_emulator ${host_modules}
    gnnengine_nccl gnnengine_mock_nccl PkgConfig::SERIAL_HDF5 CLI11::CLI11 MPI::MPI_CXX)
endif()
