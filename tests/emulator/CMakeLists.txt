find_package(Boost CONFIG REQUIRED COMPONENTS context)

# Compiles the backend's sources as host C++. The headers in include/ take precedence over the real ones.
file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cuda/*.cu ${PROJECT_SOURCE_DIR}/model/*.cu)
set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
add_library(gnnengine_emulator OBJECT ${cuda_sources} cublas.cpp grid.cpp instructions.cpp runtime.cpp
  shared_products.cpp)
set_target_properties(gnnengine_emulator PROPERTIES UNITY_BUILD OFF)
target_include_directories(gnnengine_emulator BEFORE PUBLIC include)
target_link_libraries(gnnengine_emulator PUBLIC gnnengine_options Boost::context)
target_compile_options(gnnengine_emulator PRIVATE -O2 -fno-strict-aliasing -Wno-unknown-pragmas)
if(GNNENGINE_SANITIZE)
  # Boost's fibers switch stacks without notifying AddressSanitizer.
  target_compile_options(gnnengine_emulator PUBLIC --param=asan-stack=0)
  # These files emulate the hardware and dominate the run time.
  set_source_files_properties(cublas.cpp grid.cpp instructions.cpp shared_products.cpp
    PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()
