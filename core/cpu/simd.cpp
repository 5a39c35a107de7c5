// Highway includes this file, and with it the -inl headers, once for each instruction set.
#include "core/cpu/simd.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/cpu/simd.cpp"
#include <hwy/foreach_target.h>

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "core/cpu/fused-inl.hpp"

#if HWY_ONCE
namespace gnnengine::cpu {

HWY_EXPORT(make_kernel_table);

SimdKernels get_simd_kernels() { return HWY_DYNAMIC_DISPATCH(make_kernel_table)(); }

}  // namespace gnnengine::cpu
#endif
