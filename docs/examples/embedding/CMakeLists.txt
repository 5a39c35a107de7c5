cmake_minimum_required(VERSION 3.25)
project(embedding_examples LANGUAGES C CXX Fortran)

set(GNNENGINE_URL "" CACHE STRING "A git URL to build gnnengine from, in place of an installed package")
if(GNNENGINE_URL)
  include(FetchContent)
  FetchContent_Declare(gnnengine GIT_REPOSITORY ${GNNENGINE_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(gnnengine)
else()
  find_package(gnnengine 0.3 REQUIRED)
endif()

add_executable(spray-c spray.c)
target_link_libraries(spray-c PRIVATE gnnengine::gnnengine)

add_executable(spray-fortran spray.f90)
target_link_libraries(spray-fortran PRIVATE gnnengine::fortran)

add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE gnnengine::gnnengine)
target_compile_features(heat PRIVATE cxx_std_17)
