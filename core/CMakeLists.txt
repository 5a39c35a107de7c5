find_package(hwy REQUIRED)
find_package(nanoflann REQUIRED)

gnnengine_add_module(base LINKS OpenMP::OpenMP_CXX)
gnnengine_add_module(mesh DEPENDS core/base LINKS nanoflann::nanoflann)
gnnengine_add_module(kernels DEPENDS core/base)
gnnengine_add_module(runtime DEPENDS core/kernels)
gnnengine_add_module(cpu DEPENDS core/runtime LINKS hwy::hwy)
gnnengine_add_module(graph DEPENDS core/runtime)
gnnengine_add_module(autograd DEPENDS core/graph)
gnnengine_add_module(optim DEPENDS core/autograd)

# The hot loops are excluded from the unity build, so that unrelated code cannot change inlining decisions.
set_source_files_properties(cpu/cpu_backend.cpp cpu/cpu_fused.cpp cpu/simd.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# These Highway targets would increase compile time without a speed-up.
set_source_files_properties(cpu/simd.cpp PROPERTIES COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL)")
if(GNNENGINE_SANITIZE)
  # Stack and pointer instrumentation spills the vector registers, which makes the kernels about 100 times slower.
  set_source_files_properties(cpu/simd.cpp PROPERTIES COMPILE_OPTIONS
    "-O3;--param=asan-stack=0;-fno-sanitize-address-use-after-scope;-fno-sanitize=null,alignment,pointer-overflow,object-size")
endif()
