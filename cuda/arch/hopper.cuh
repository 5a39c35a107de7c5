// The instructions that assemble only for sm_90a. Kernels must check kHasHopperInstructions before using them.
#pragma once

#include "cuda/arch/hardware.cuh"

namespace gnnengine::gpu {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
inline constexpr bool kHasHopperInstructions = true;
#else
inline constexpr bool kHasHopperInstructions = false;
#endif

/// Initialises `mbarrier`, in shared memory, for one bulk copy. fence_shared_stores must precede that copy. Other
/// threads may wait on it after a block-wide barrier.
__device__ __forceinline__ void init_mbarrier(uint64_t* mbarrier) {
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(get_shared_address(mbarrier)) : "memory");
}

/// Starts a TMA bulk copy of `bytes` that signals `mbarrier` on completion. Exactly one thread calls it.
__device__ __forceinline__ void start_bulk_copy(void* shared, const void* global, int bytes, uint64_t* mbarrier) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;"
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
      :
      : "r"(get_shared_address(shared)), "l"(__cvta_generic_to_global(global)), "r"(bytes),
        "r"(get_shared_address(mbarrier))
      : "memory");
}

__device__ __forceinline__ void wait_for_bulk_copy(const uint64_t* mbarrier) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0; @!done bra again; }"
               :
               : "r"(get_shared_address(mbarrier))
               : "memory");
}

/// Returns whether `vote` is true in any thread of the warpgroup. All four warps must call it.
__device__ __forceinline__ bool any_in_warp_group(bool vote) {
  int any = static_cast<int>(vote);
  asm volatile("{ .reg .pred any; setp.ne.b32 any, %0, 0; bar.red.or.pred any, %1, 128, any; selp.b32 %0, 1, 0, any; }"
               : "+r"(any)
               : "r"(1 + threadIdx.x / 128)
               : "memory");
  return any != 0;
}

/// Synchronises the four warps of a warpgroup.
__device__ __forceinline__ void sync_warp_group() {
  asm volatile("bar.sync %0, 128;" ::"r"(1 + threadIdx.x / 128) : "memory");
}

/// Arrives, without blocking, at named barrier `barrier_index` (0 to 7), on which another warpgroup waits.
__device__ __forceinline__ void signal_warp_group(int barrier_index) {
  asm volatile("bar.arrive %0, 256;" ::"r"(8 + barrier_index) : "memory");
}

__device__ __forceinline__ void wait_for_warp_group(int barrier_index) {
  asm volatile("bar.sync %0, 256;" ::"r"(8 + barrier_index) : "memory");
}

/// Instruction scheduling barrier: ptxas moves few instructions across it, which limits register pressure.
__device__ __forceinline__ void limit_reordering() { __syncwarp(); }

/// Adds two bf16x2 values, with one rounding.
__device__ __forceinline__ uint32_t add_bf16x2(uint32_t first, uint32_t second) {
  uint32_t sum;
  asm("add.rn.bf16x2 %0, %1, %2;" : "=r"(sum) : "r"(first), "r"(second));
  return sum;
}

/// stmatrix.x4: the inverse of load_matrices<false>.
__device__ __forceinline__ void store_matrices(void* shared_row, uint4 words) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(get_shared_address(shared_row)),
               "r"(words.x), "r"(words.y), "r"(words.z), "r"(words.w)
               : "memory");
}

/// Async proxy fence: orders this thread's shared-memory stores and completed cp.async copies before any wgmma that
/// follows a barrier.
__device__ __forceinline__ void fence_shared_stores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Compiler fence that keeps accesses to the accumulator registers from moving into an in-flight wgmma.
template <int kPairs>
__device__ __forceinline__ void fence_accumulators(float2 (&top)[kPairs], float2 (&bottom)[kPairs]) {
#pragma unroll
  for (int index = 0; index < kPairs; ++index) {
    asm volatile("" : "+f"(top[index].x), "+f"(top[index].y), "+f"(bottom[index].x), "+f"(bottom[index].y));
  }
}

/// Synchronous wgmma with operand A in registers: accumulator += a @ b, for 16 rows per warp. The whole warpgroup must
/// call it. `b` is a grid of 8 x 8 core matrices of 128 bytes each in shared memory, written by a bulk copy. The
/// strides are in bytes between core matrices. `kMnMajor` is true if `b` is N-major and false if it is K-major.
/// `overlapped_work` runs while the wgmma is in flight, and must access neither the accumulator nor `a`.
template <bool kMnMajor, int kDepthStride, int kOutStride, int kPairs, int kSteps, class Work>
__device__ __forceinline__ void run_register_wgmma(float2 (&top)[kPairs], float2 (&bottom)[kPairs], uint4 (&a)[kSteps],
                                                   const std::byte* b, const Work& overlapped_work) {
  static_assert(kPairs % 8 == 0);
  fence_accumulators(top, bottom);
#pragma unroll
  for (int index = 0; index < kSteps; ++index)
    asm volatile("" : "+r"(a[index].x), "+r"(a[index].y), "+r"(a[index].z), "+r"(a[index].w));
  // A matrix descriptor has the address at bit 0 and the strides at bits 16 and 32, in units of 16 bytes. The shuffle
  // marks the value as warp-uniform, so the compiler computes it once per warp.
  const uint32_t descriptor_low = __shfl_sync(~0U, get_shared_address(b) / 16 + (kDepthStride / 16 << 16), 0);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#define GNN_SUMS(index) \
  "+f"(top[out + index].x), "+f"(top[out + index].y), "+f"(bottom[out + index].x), "+f"(bottom[out + index].y)
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int out = 0; out < kPairs; out += 8) {
      asm volatile(
          "{ .reg .b64 b; mov.b64 b, {%36, %37}; wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
          "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, "
          "%23, %24, %25, %26, %27, %28, %29, %30, %31}, {%32, %33, %34, %35}, b, 1, 1, 1, %38; }"
          : GNN_SUMS(0), GNN_SUMS(1), GNN_SUMS(2), GNN_SUMS(3), GNN_SUMS(4), GNN_SUMS(5), GNN_SUMS(6), GNN_SUMS(7)
          : "r"(a[step].x), "r"(a[step].y), "r"(a[step].z), "r"(a[step].w),
            "r"(descriptor_low + (2 * step * kDepthStride + out * kOutStride) / 16), "n"(kOutStride / 16),
            "n"(kMnMajor ? 1 : 0));
    }
  }
#undef GNN_SUMS
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  overlapped_work();
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  fence_accumulators(top, bottom);
}

/// Starts accumulator (+)= a @ b as one wgmma commit group, with M = 64, K = 16 * `kSteps` and N = 8 * `kPairs`. `a`
/// and `b` are in shared memory, with the OperandLayouts A and B. The whole warpgroup must pass the same operands.
template <class A, class B, int kSteps, int kPairs>
__device__ __forceinline__ void start_wgmma(float2 (&top)[kPairs], float2 (&bottom)[kPairs], const std::byte* a,
                                            const std::byte* b, bool accumulate) {
  const uint32_t a_low = get_shared_address(a) / 16 + A::kDescriptorLow;
  const uint32_t b_low = get_shared_address(b) / 16 + B::kDescriptorLow;
  fence_accumulators(top, bottom);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#define GNN_SUMS(index) "+f"(top[index].x), "+f"(top[index].y), "+f"(bottom[index].x), "+f"(bottom[index].y)
#define GNN_EIGHT_SUMS(first)                                                                          \
  GNN_SUMS(first), GNN_SUMS(first + 1), GNN_SUMS(first + 2), GNN_SUMS(first + 3), GNN_SUMS(first + 4), \
      GNN_SUMS(first + 5), GNN_SUMS(first + 6), GNN_SUMS(first + 7)
#define GNN_OPERANDS                                                                                       \
  "r"(a_low + step * A::kStepBytes / 16), "n"(A::kDescriptorHigh), "r"(b_low + step * B::kStepBytes / 16), \
      "n"(B::kDescriptorHigh), "r"(static_cast<int>(accumulate || step > 0)), "n"(A::kMnMajor ? 1 : 0),    \
      "n"(B::kMnMajor ? 1 : 0)
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    if constexpr (kPairs == 1) {
      asm volatile(
          "{ .reg .b64 a, b; .reg .pred add; mov.b64 a, {%4, %5}; mov.b64 b, {%6, %7}; setp.ne.b32 add, %8, 0;"
          "wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 "
          "{%0, %1, %2, %3}, "
          "a, b, add, 1, 1, %9, %10; }"
          : GNN_SUMS(0)
          : GNN_OPERANDS);
    } else if constexpr (kPairs == 8) {
      asm volatile(
          "{ .reg .b64 a, b; .reg .pred add; mov.b64 a, {%32, %33}; mov.b64 b, {%34, %35}; setp.ne.b32 add, %36, 0;"
          "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 "
          "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
          "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
          "a, b, add, 1, 1, %37, %38; }"
          : GNN_EIGHT_SUMS(0)
          : GNN_OPERANDS);
    } else {
      static_assert(kPairs == 16);
      asm volatile(
          "{ .reg .b64 a, b; .reg .pred add; mov.b64 a, {%64, %65}; mov.b64 b, {%66, %67}; setp.ne.b32 add, %68, 0;"
          "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
          "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, %20, "
          "%21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, "
          "%40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, "
          "%59, %60, %61, %62, %63}, "
          "a, b, add, 1, 1, %69, %70; }"
          : GNN_EIGHT_SUMS(0), GNN_EIGHT_SUMS(8)
          : GNN_OPERANDS);
    }
  }
#undef GNN_OPERANDS
#undef GNN_EIGHT_SUMS
#undef GNN_SUMS
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits until at most `kPending` start_wgmma calls are incomplete. Call fence_accumulators before using the results.
template <int kPending>
__device__ __forceinline__ void wait_for_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

}  // namespace gnnengine::gpu
