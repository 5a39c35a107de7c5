gnnengine_add_module(arch DEPENDS core/base)
if(GNNENGINE_HAS_CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED GLOBAL)
  # CMake 3.25.1 has no C++20 flag for nvcc, so -std=c++20 is passed explicitly below.
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_STANDARD_REQUIRED OFF)
  set(CMAKE_UNITY_BUILD OFF)
  set(sources *.cu)
else()
  set(sources *_stub.cpp)
endif()
gnnengine_add_module(runtime DEPENDS core/runtime cuda/arch PATTERN ${sources})
gnnengine_add_module(kernels DEPENDS cuda/runtime PATTERN ${sources})
gnnengine_add_module(backend DEPENDS cuda/kernels PATTERN ${sources})

# Each module compiles its portable kernels for the GPU in a file named *_kernel_table.cu.
file(GLOB tables CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/model/*/*_kernel_table.cu)
if(NOT GNNENGINE_HAS_CUDA)
  list(APPEND tables kernels/core_kernel_table.cu)
  set_source_files_properties(${tables} PROPERTIES LANGUAGE CXX COMPILE_DEFINITIONS GNNENGINE_WITHOUT_CUDA)
endif()
add_library(gnnengine_cuda_tables OBJECT ${tables})
target_include_directories(gnnengine_cuda_tables PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(gnnengine_cuda_tables PRIVATE gnnengine_core_kernels)
set_property(DIRECTORY APPEND PROPERTY GNNENGINE_MODULES gnnengine_cuda_tables)

add_library(gnnengine_nccl STATIC runtime/nccl.cpp)
target_link_libraries(gnnengine_nccl PUBLIC gnnengine_options PRIVATE OpenMP::OpenMP_CXX)
target_include_directories(gnnengine_nccl PRIVATE $<TARGET_PROPERTY:gnnengine_cuda_runtime,INTERFACE_INCLUDE_DIRECTORIES>)
if(NOT GNNENGINE_HAS_CUDA)
  return()
endif()

add_library(gnnengine_cuda_options INTERFACE)
foreach(module runtime kernels backend tables)
  target_link_libraries(gnnengine_cuda_${module} PRIVATE $<BUILD_INTERFACE:gnnengine_cuda_options>)
endforeach()
# fmt 9 disables constexpr under nvcc, but requires it for C++20. nvcc 12.0 and 12.1 reject its literal operator
# templates.
target_compile_definitions(gnnengine_cuda_options INTERFACE FMT_USE_CONSTEXPR=1 FMT_USE_NONTYPE_TEMPLATE_ARGS=0
  GNNENGINE_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(gnnengine_cuda_options INTERFACE -std=c++20 --expt-relaxed-constexpr --ftz=true -Xfatbin=-compress-all
  $<$<BOOL:${GNNENGINE_WERROR}>:--Werror=all-warnings>)
# Line information for profilers dominates the GPU code size, so only single-architecture builds include it. ptxas 12.0
# crashes on it.
list(LENGTH CMAKE_CUDA_ARCHITECTURES architecture_count)
if(CMAKE_CUDA_ARCHITECTURES AND architecture_count EQUAL 1 AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.2)
  target_compile_options(gnnengine_cuda_options INTERFACE -lineinfo)
endif()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  # Targets with the same virtual architecture share one compiler front-end pass, which dominates the build time. The
  # driver JIT-compiles the PTX for newer GPUs.
  set(targets 80:sm_80 80:sm_86 80:sm_89 90a:sm_90a 90:compute_90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND targets 90:sm_100 90:sm_120)
  endif()
  list(TRANSFORM targets REPLACE "(.*):(.*)" "-gencode=arch=compute_\\1,code=\\2")
  target_compile_options(gnnengine_cuda_options INTERFACE ${targets})
endif()

find_path(GNNENGINE_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} $ENV{NCCL_ROOT}/include)
find_library(GNNENGINE_NCCL_LIBRARY NAMES libnccl.so.2 HINTS ${CUDAToolkit_LIBRARY_DIR} $ENV{NCCL_ROOT}/lib)
if(GNNENGINE_NCCL_INCLUDE AND GNNENGINE_NCCL_LIBRARY)
  target_include_directories(gnnengine_nccl SYSTEM PRIVATE ${GNNENGINE_NCCL_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(gnnengine_nccl PRIVATE GNNENGINE_NCCL_LIBRARY="${GNNENGINE_NCCL_LIBRARY}")
else()
  message(STATUS "Building without NCCL, so multi-GPU training is disabled")
endif()
