find_package(GTest REQUIRED)
include(GoogleTest)
# Tests may include any module.
include_directories(${PROJECT_SOURCE_DIR})
add_subdirectory(emulator)
gnnengine_get_modules(host_modules core io model)
set(bench_modules gnnengine_bench_cases gnnengine_bench_verify)

set(runs ${PROJECT_BINARY_DIR}/example-runs)
file(ARCHIVE_EXTRACT INPUT ${PROJECT_SOURCE_DIR}/docs/examples/nozzle/runs.tar.xz DESTINATION ${runs})
# Tests take longer to compile than to run.
add_compile_options($<IF:$<BOOL:${GNNENGINE_SANITIZE}>,-O0,-O1>)

add_library(gnnengine_test_support OBJECT support/support.cpp)
target_link_libraries(gnnengine_test_support PUBLIC ${bench_modules} GTest::gmock GTest::gtest_main)
target_compile_definitions(gnnengine_test_support PRIVATE
  GNNENGINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" GNNENGINE_RUNS_DIR="${runs}")

# The same suites go into two executables: one with the real CUDA backend, and one with the emulated.
file(GLOB_RECURSE device_suites CONFIGURE_DEPENDS core/*_device_test.cpp model/*_device_test.cpp)
add_library(gnnengine_device_suites OBJECT ${device_suites})
target_link_libraries(gnnengine_device_suites PUBLIC gnnengine_test_support)
set(suites gnnengine_device_suites gnnengine_test_support ${bench_modules})

add_executable(gnnengine-device-tests support/real_devices.cpp)
target_link_libraries(gnnengine-device-tests PRIVATE ${suites} gnnengine_internal)

file(GLOB cuda_tests CONFIGURE_DEPENDS cuda/*_test.cpp)
add_executable(gnnengine-emulator-tests support/emulated_devices.cpp ${cuda_tests})
target_link_libraries(gnnengine-emulator-tests PRIVATE
  gnnengine_emulator ${suites} ${host_modules} PkgConfig::SERIAL_HDF5)
target_include_directories(gnnengine-emulator-tests BEFORE PRIVATE emulator/include)
find_path(GNNENGINE_CUTLASS_INCLUDE cute/tensor.hpp)
if(GNNENGINE_CUTLASS_INCLUDE AND GNNENGINE_HAS_CUDA)
  set(cute_includes ${GNNENGINE_CUTLASS_INCLUDE} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  list(TRANSFORM CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES APPEND /cccl OUTPUT_VARIABLE cccl)
  list(APPEND cute_includes ${cccl})
  list(REMOVE_ITEM cute_includes /usr/include)
  list(TRANSFORM cute_includes PREPEND -isystem)
  set_source_files_properties(cuda/cute_layout_test.cpp PROPERTIES
    COMPILE_DEFINITIONS GNNENGINE_HAS_CUTE COMPILE_OPTIONS "${cute_includes}")
endif()

if(GNNENGINE_HAS_CUDA AND GNNENGINE_NCCL_INCLUDE AND GNNENGINE_NCCL_LIBRARY)
  add_subdirectory(cuda/nccl)
endif()

file(GLOB_RECURSE host_tests CONFIGURE_DEPENDS core/*_test.cpp io/*_test.cpp model/*_test.cpp tools/*_test.cpp)
list(FILTER host_tests EXCLUDE REGEX "(_device|api)_test.cpp$")
add_executable(gnnengine-host-tests ${host_tests})
target_link_libraries(gnnengine-host-tests PRIVATE gnnengine_test_support ${bench_modules} gnnengine_workflows
  nlohmann_json::nlohmann_json)
target_compile_definitions(gnnengine-host-tests PRIVATE GNNENGINE_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(gnnengine-host-tests
  gnnengine-bench gnnengine-design gnnengine-eval gnnengine-import gnnengine-inspect gnnengine-predict gnnengine-train)

add_executable(gnnengine-api-tests model/api/api_test.cpp)
target_link_libraries(gnnengine-api-tests PRIVATE gnnengine gnnengine_options GTest::gmock GTest::gtest_main)
target_compile_definitions(gnnengine-api-tests PRIVATE GNNENGINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(GNNENGINE_HAS_CUDA)
  target_sources(gnnengine-api-tests PRIVATE model/api/device_api_test.cpp)
  target_link_libraries(gnnengine-api-tests PRIVATE CUDA::cudart_static)
endif()

# The tests build these against the installed package. Here they meet the project's warnings and linters.
add_library(gnnengine_examples OBJECT ../docs/examples/embedding/heat.cpp ../docs/examples/embedding/spray.c)
target_link_libraries(gnnengine_examples PRIVATE gnnengine gnnengine_options)
target_compile_options(gnnengine_examples PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-std=c99;-Wall;-Wextra;-pedantic;$<$<BOOL:${GNNENGINE_WERROR}>:-Werror>>")

foreach(kind api device emulator host)
  gtest_discover_tests(gnnengine-${kind}-tests NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300)
endforeach()

set(GNNENGINE_PYTHON ${PROJECT_BINARY_DIR}/python/bin/python CACHE FILEPATH "With the packages of tools/requirements.txt")
file(GLOB scripts CONFIGURE_DEPENDS python/test_*.py)
if(GNNENGINE_SANITIZE)
  # Only a sanitized program can load a sanitized library.
  list(FILTER scripts EXCLUDE REGEX "test_library|test_fetch_content")
endif()
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME python/${name} COMMAND ${GNNENGINE_PYTHON} -B -m unittest ${name}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python/${name} PROPERTIES TIMEOUT 900
    ENVIRONMENT "GNNENGINE_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};GNNENGINE_SANITIZED=$<$<BOOL:${GNNENGINE_SANITIZE}>:1>")
endforeach()
