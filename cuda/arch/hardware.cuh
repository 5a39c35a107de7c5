// This header and hopper.cuh contain all inline PTX and the kernel launch call. tests/emulator replaces both with one
// host implementation.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>

namespace gnnengine::gpu {

__device__ __forceinline__ std::byte* shared_memory() {
  // Swizzled wgmma operands require 1024-byte alignment.
  extern __shared__ __align__(1024) uint4 dynamic_shared[];
  return reinterpret_cast<std::byte*>(dynamic_shared);
}

__device__ __forceinline__ uint32_t get_shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Reads %laneid with volatile asm, so that the compiler cannot keep derived values live in registers across the
/// kernel.
__device__ __forceinline__ int read_lane_id() {
  int lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane >= 0 && lane < 32);
  return lane;
}

/// Like read_lane_id, for threadIdx.x.
__device__ __forceinline__ int read_thread_id() {
  int thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  __builtin_assume(thread >= 0 && thread < 1024);
  return thread;
}

__device__ __forceinline__ uint4 load16(const void* source) { return *static_cast<const uint4*>(source); }
__device__ __forceinline__ void store16(void* destination, uint4 value) { *static_cast<uint4*>(destination) = value; }

/// Volatile 16-byte shared-memory load. The compiler would cache a plain load's result for reuse, which increases
/// register pressure.
__device__ __forceinline__ uint4 load_shared16_volatile(const void* shared) {
  uint4 words;
  asm volatile("ld.volatile.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "r"(get_shared_address(shared))
               : "memory");
  return words;
}

/// Predicated 16-byte global load; returns zeros if `valid` is false. In C++ the compiler would emit a branch per load.
__device__ __forceinline__ uint4 load16_if(const void* global, bool valid) {
  uint4 words{};
  asm volatile("{ .reg .pred valid; setp.ne.b32 valid, %5, 0; @valid ld.global.v4.b32 {%0, %1, %2, %3}, [%4]; }"
               : "+r"(words.x), "+r"(words.y), "+r"(words.z), "+r"(words.w)
               : "l"(__cvta_generic_to_global(global)), "r"(static_cast<int>(valid))
               : "memory");
  return words;
}

__device__ __forceinline__ void store16_if(void* global, uint4 words, bool valid) {
  asm volatile("{ .reg .pred valid; setp.ne.b32 valid, %5, 0; @valid st.global.v4.b32 [%0], {%1, %2, %3, %4}; }"
               :
               : "l"(__cvta_generic_to_global(global)), "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w),
                 "r"(static_cast<int>(valid))
               : "memory");
}

/// Starts a 16-byte cp.async that bypasses L1. Zero-fills `shared` if `valid` is false.
__device__ __forceinline__ void copy_async16(void* shared, const void* global, bool valid) {
  asm volatile(
      "{ .reg .pred ignore; setp.eq.b32 ignore, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, ignore; }" ::"r"(
          get_shared_address(shared)),
      "l"(__cvta_generic_to_global(global)), "r"(static_cast<int>(valid))
      : "memory");
}

/// Like copy_async16, but caches in L1.
__device__ __forceinline__ void copy_async_cached(void* shared, const void* global, bool valid) {
  asm volatile(
      "{ .reg .pred ignore; setp.eq.b32 ignore, %2, 0; cp.async.ca.shared.global [%0], [%1], 16, ignore; }" ::"r"(
          get_shared_address(shared)),
      "l"(__cvta_generic_to_global(global)), "r"(static_cast<int>(valid))
      : "memory");
}

/// Commits this thread's preceding cp.async operations as one group.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most `kPending` of this thread's most recent cp.async groups are incomplete.
template <int kPending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// ldmatrix.x4: loads four 8 x 8 bf16 matrices. Lane l supplies the address of row l % 8 of matrix l / 8, and receives
/// elements (l / 4, 2 * (l % 4)) and (l / 4, 2 * (l % 4) + 1) of each matrix, or of its transpose if `kTranspose`.
template <bool kTranspose>
__device__ __forceinline__ uint4 load_matrices(const void* shared_row) {
  uint4 words;
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(get_shared_address(shared_row))
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
                 : "r"(get_shared_address(shared_row))
                 : "memory");
  }
  return words;
}

/// mma.m16n8k16: accumulator (16 x 8) += a (16 x 16) @ b (16 x 8). With g = lane / 4 and c = 2 * (lane % 4), the
/// fragments hold element pairs: `top` at (g, c) and `bottom` at (g + 8, c); `a` at (g, c), (g + 8, c), (g, c + 8) and
/// (g + 8, c + 8); `b0` at (c, g) and `b1` at (c + 8, g), paired along the column.
__device__ __forceinline__ void mma(float2& top, float2& bottom, uint4 a, uint32_t b0, uint32_t b1) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

/// Rounds `pair` to bf16x2, with x in the low half.
__device__ __forceinline__ uint32_t pack_bf16x2(float2 pair) {
  uint32_t word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
  return word;
}

/// Like pack_bf16x2, after a NaN-propagating ReLU.
__device__ __forceinline__ uint32_t pack_relu_bf16x2(float2 pair) {
  uint32_t word;
  asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(pair.y), "f"(pair.x));
  return word;
}

/// For each non-negative bf16 half of `word`, returns 0xffff if it is nonzero, and 0 otherwise.
__device__ __forceinline__ uint32_t mask_nonzero(uint32_t word) {
  uint32_t mask;
#if __CUDA_ARCH__ >= 900
  asm("set.neu.u32.bf16x2 %0, %1, %2;" : "=r"(mask) : "r"(word), "r"(0));
#else
  // The sum carries into each half's sign bit, which prmt then replicates.
  asm("prmt.b32 %0, %1, 0, 0xbb99;" : "=r"(mask) : "r"((word & 0x7fff7fffU) + 0x7fff7fffU));
#endif
  return mask;
}

/// Prefetches one 128-byte cache line into L2.
__device__ __forceinline__ void prefetch_l2(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
}

/// With programmatic dependent launch (sm_90 and later), a kernel starts before its predecessor ends. Every thread must
/// call this before it writes global memory or reads the predecessor's output. The successor may launch only after this
/// wait, so no kernel older than the predecessor is still running.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

template <class Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), int block_count, int threads_per_block, size_t shared_bytes,
                          cudaStream_t stream, bool uses_dependent_launch, Arguments arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const unsigned attribute_count = uses_dependent_launch ? 1U : 0U;
  const cudaLaunchConfig_t config{dim3(block_count), dim3(threads_per_block), shared_bytes, stream,
                                  &attribute,        attribute_count};
  void* pointer = &arguments;
  return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), &pointer);
}

}  // namespace gnnengine::gpu

#include "cuda/arch/hopper.cuh"
