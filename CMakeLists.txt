cmake_minimum_required(VERSION 3.25)
project(gnnengine VERSION 0.3.0 LANGUAGES C CXX)

set(GNNENGINE_CUDA AUTO CACHE STRING "Build the CUDA backend: ON, OFF, or AUTO to build it if nvcc is found")
option(GNNENGINE_MPI "Enable multi-rank training if MPI is found" ON)
option(GNNENGINE_COMMANDS "Build the command-line programs, which require VTK, in addition to the library" ${PROJECT_IS_TOP_LEVEL})
option(GNNENGINE_TESTS "Build the tests" ${GNNENGINE_COMMANDS})
option(GNNENGINE_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(GNNENGINE_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Unity builds are the default, because parsing the shared headers dominates the compile time.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Keep dependencies outside the system directories, as in a conda environment, in the installed RPATH.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
include(GNUInstallDirs)

set(GNNENGINE_HAS_CUDA ${GNNENGINE_CUDA})
if(GNNENGINE_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(GNNENGINE_HAS_CUDA ${CMAKE_CUDA_COMPILER})
endif()
if(GNNENGINE_HAS_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
    # cuda/CMakeLists.txt then passes the default architectures.
    set(CMAKE_CUDA_ARCHITECTURES OFF)
  endif()
  set(CMAKE_CUDA_RUNTIME_LIBRARY None)
  enable_language(CUDA)
else()
  message(STATUS "Building without the CUDA backend")
endif()

find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

# Compile options and definitions for all targets of the project.
add_library(gnnengine_options INTERFACE)
target_compile_definitions(gnnengine_options INTERFACE GNNENGINE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gnnengine_options INTERFACE fmt::fmt)
target_compile_options(gnnengine_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-fno-math-errno;-fno-semantic-interposition>"
  # In a unity build, GCC treats each included source as a header.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${GNNENGINE_WERROR}>>:-Werror>)

# Optimise also when a parent project sets no build type; an unoptimised engine is many times slower.
target_compile_options(gnnengine_options INTERFACE $<$<CONFIG:>:-O3>)
if(GNNENGINE_SANITIZE)
  # The omitted checks instrument every pointer access, and AddressSanitizer reports most of their faults too.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size
    -fno-sanitize-recover=all)
  # GCC's -Wmaybe-uninitialized reports false positives in instrumented code.
  target_compile_options(gnnengine_options INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${sanitizers};-Wno-maybe-uninitialized>")
  target_link_options(gnnengine_options INTERFACE ${sanitizers})
endif()

include(cmake/modules.cmake)
add_subdirectory(core)
add_subdirectory(cuda)
add_subdirectory(io)
add_subdirectory(model)

gnnengine_get_modules(modules core cuda io model)
add_library(gnnengine_internal STATIC)
target_link_libraries(gnnengine_internal PUBLIC ${modules} PkgConfig::SERIAL_HDF5)
if(GNNENGINE_HAS_CUDA)
  # The static CUDA runtime loads without a driver, so one binary runs on machines with and without a GPU.
  target_link_libraries(gnnengine_internal PUBLIC CUDA::cudart_static ${CMAKE_DL_LIBS})
endif()
add_subdirectory(model/api)

if(GNNENGINE_COMMANDS)
  add_subdirectory(io/openfoam)
  add_subdirectory(io/vtk)
  add_subdirectory(model/workflows)
  add_subdirectory(tools)
  add_subdirectory(bench)
  install(DIRECTORY docs/ TYPE DOC)
endif()
if(GNNENGINE_SANITIZE AND GNNENGINE_COMMANDS)
  # Optimising the instrumented code of these modules takes longer than it saves in the tests.
  foreach(module io_openfoam io_vtk model_design model_integrals model_spec model_training model_workflows)
    target_compile_options(gnnengine_${module} PRIVATE -O0)
  endforeach()
endif()
if(GNNENGINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
