// Host replacement for cuda/arch/hardware.cuh, with the CUDA keywords and intrinsics that the kernels use.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/base/matrix.hpp"
#include "tests/emulator/emulator.hpp"
#include "tests/emulator/instructions.hpp"
#include "tests/emulator/runtime.hpp"
#include "tests/emulator/shared_products.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.
#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
// The C library declares a function of this name.
#define __expf std::exp

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};
struct alignas(8) float2 {
  float x, y;
};

inline const emulator::Dim2& threadIdx = emulator::current_thread;
inline const emulator::Dim2& blockDim = emulator::block_size;
inline const emulator::Dim2& blockIdx = emulator::current_block;

namespace gnnengine::gpu {

using Site = std::source_location;
using std::max;
using std::min;

inline float __uint_as_float(uint32_t bits) { return std::bit_cast<float>(bits); }
inline uint32_t __float_as_uint(float value) { return std::bit_cast<uint32_t>(value); }
inline int __clz(int bits) { return std::countl_zero(static_cast<unsigned>(bits)); }
inline int __ffs(int bits) { return bits == 0 ? 0 : std::countr_zero(static_cast<unsigned>(bits)) + 1; }
inline float __fdividef(float a, float b) { return a / b; }
inline float rsqrtf(float value) { return 1.0F / std::sqrt(value); }

inline void __syncthreads(Site site = Site::current()) { emulator::sync_block(false, site); }
inline int __syncthreads_or(int predicate, Site site = Site::current()) {
  return emulator::sync_block(predicate != 0, site) ? 1 : 0;
}
inline void __syncwarp(Site site = Site::current()) { emulator::sync_warp(site); }

template <class T>
T __shfl_sync(unsigned mask, T value, int source_lane, Site site = Site::current()) {
  if (mask != 0xffffffffU) throw emulator::Violation("a shuffle with a partial lane mask is not emulated");
  return std::bit_cast<T>(
      emulator::execute(emulator::Shuffle{std::bit_cast<uint32_t>(value), source_lane}, site).received);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance, Site site = Site::current()) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ distance, site);
}

inline unsigned __ballot_sync(unsigned mask, bool predicate, Site site = Site::current()) {
  if (mask != 0xffffffffU) throw emulator::Violation("a ballot with a partial lane mask is not emulated");
  return emulator::execute(emulator::Ballot{predicate}, site).result;
}
// NOLINTEND(bugprone-reserved-identifier)

inline std::byte* shared_memory() { return emulator::get_block_shared_memory(); }

inline int read_lane_id() { return static_cast<int>(threadIdx.x % 32); }

inline int read_thread_id() { return static_cast<int>(threadIdx.x); }

inline uint4 load16(const void* source) {
  emulator::require_aligned16(source);
  uint4 value;
  std::memcpy(&value, source, sizeof value);
  return value;
}

inline uint4 load_shared16_volatile(const void* shared) { return load16(shared); }

inline uint4 load16_if(const void* global, bool valid) { return valid ? load16(global) : uint4{}; }

inline void store16(void* destination, uint4 value) {
  emulator::require_aligned16(destination);
  std::memcpy(destination, &value, sizeof value);
}

inline void store16_if(void* global, uint4 words, bool valid) {
  if (valid) store16(global, words);
}

inline void copy_async16(void* shared, const void* global, bool valid) {
  emulator::begin_copy(shared, global, 16, valid);
}

inline void copy_async_cached(void* shared, const void* global, bool valid) { copy_async16(shared, global, valid); }

inline void commit_copies() { emulator::commit_copy_group(); }

template <int kPending>
void wait_for_copies(Site site = Site::current()) {
  emulator::wait_for_copy_groups(kPending, site);
}

template <bool kTranspose>
uint4 load_matrices(const void* shared_row, Site site = Site::current()) {
  return std::bit_cast<uint4>(emulator::execute(emulator::MatrixLoad{shared_row, kTranspose}, site).received);
}

inline void mma(float2& top, float2& bottom, uint4 a, uint32_t b0, uint32_t b1, Site site = Site::current()) {
  const emulator::MatrixMultiply operands{std::bit_cast<std::array<uint16_t, 8>>(a),
                                          std::bit_cast<std::array<uint16_t, 4>>(std::array{b0, b1}),
                                          {top.x, top.y, bottom.x, bottom.y}};
  const std::array<float, 4> sums = emulator::execute(operands, site).c;
  top = {sums[0], sums[1]};
  bottom = {sums[2], sums[3]};
}

inline uint32_t pack_bf16x2(float2 pair) { return float_to_bf16(pair.x) | uint32_t{float_to_bf16(pair.y)} << 16; }
inline uint32_t pack_relu_bf16x2(float2 pair) {
  return pack_bf16x2({pair.x < 0 ? 0 : pair.x, pair.y < 0 ? 0 : pair.y});
}

inline uint32_t mask_nonzero(uint32_t word) {
  return ((word & 0x7fffU) != 0 ? 0xffffU : 0) | ((word & 0x7fff0000U) != 0 ? 0xffff0000U : 0);
}

inline void prefetch_l2(const void* global) { emulator::require_device_memory(global, 1, "a prefetch"); }

inline void wait_for_previous_kernel() { emulator::mark_previous_kernel_awaited(); }

template <class Arguments>
cudaError_t launch_kernel(void (*kernel)(Arguments), int block_count, int threads_per_block, size_t shared_bytes,
                          cudaStream_t stream, bool uses_dependent_launch, Arguments arguments) {
  return emulator::launch(reinterpret_cast<const void*>(kernel), block_count, threads_per_block, shared_bytes, stream,
                          [=] {
                            kernel(arguments);
                            if (uses_dependent_launch) emulator::require_previous_kernel_awaited();
                          });
}

inline constexpr bool kHasHopperInstructions = true;

inline void init_mbarrier(uint64_t* mbarrier) { emulator::init_mbarrier(mbarrier); }

inline void start_bulk_copy(void* shared, const void* global, int bytes, uint64_t* mbarrier) {
  emulator::require_aligned16(shared);
  emulator::require_aligned16(global);
  emulator::begin_bulk_copy(shared, global, bytes, mbarrier);
}

inline void wait_for_bulk_copy(const uint64_t* mbarrier, Site site = Site::current()) {
  emulator::wait_for_bulk_copy(mbarrier, site);
}

inline bool any_in_warp_group(bool vote, Site site = Site::current()) {
  return emulator::vote_in_warp_group(vote, site);
}

inline void limit_reordering() {}

inline uint32_t add_bf16x2(uint32_t first, uint32_t second) {
  const auto add_half = [&](int shift) { return bf16_to_float(first >> shift) + bf16_to_float(second >> shift); };
  return pack_bf16x2({add_half(0), add_half(16)});
}

inline void signal_warp_group(int barrier_index) { emulator::arrive_at_named_barrier(barrier_index); }

inline void wait_for_warp_group(int barrier_index, Site site = Site::current()) {
  emulator::wait_at_named_barrier(barrier_index, site);
}

inline void sync_warp_group(Site site = Site::current()) { emulator::sync_warp_group(site); }

inline void store_matrices(void* shared_row, uint4 words, Site site = Site::current()) {
  emulator::execute(emulator::MatrixStore{shared_row, std::bit_cast<std::array<uint16_t, 8>>(words)}, site);
  emulator::mark_unfenced_store();
}

inline void fence_shared_stores(Site site = Site::current()) { emulator::fence_shared_stores(site); }

template <int kPairs>
void fence_accumulators(float2 (& /*top*/)[kPairs], float2 (& /*bottom*/)[kPairs]) {}

template <class A, class B, int kSteps, int kPairs>
void start_wgmma(float2 (&top)[kPairs], float2 (&bottom)[kPairs], const std::byte* a, const std::byte* b,
                 bool accumulate) {
  const auto describe = []<class Layout>(const std::byte* address, Layout) {
    const auto offset = static_cast<uint64_t>(address - shared_memory());
    return emulator::SharedOperand{offset / 16 + Layout::kDescriptorLow + (uint64_t{Layout::kDescriptorHigh} << 32),
                                   Layout::kStepBytes, Layout::kMnMajor};
  };
  emulator::start_shared_product({describe(a, A{}), describe(b, B{}), kSteps, 8 * kPairs, accumulate},
                                 {&top[0].x, &bottom[0].x});
}

template <int kPending>
void wait_for_wgmma(Site site = Site::current()) {
  emulator::wait_for_shared_products(kPending, site);
}

template <bool kMnMajor, int kDepthStride, int kOutStride, int kPairs, int kSteps, class Work>
void run_register_wgmma(float2 (&top)[kPairs], float2 (&bottom)[kPairs], uint4 (&a)[kSteps], const std::byte* b,
                        const Work& overlapped_work, Site site = Site::current()) {
  overlapped_work();
  emulator::vote_in_warp_group(false, site);
  emulator::execute(emulator::RegisterWgmma{.step_count = kSteps,
                                            .output_matrix_count = kPairs,
                                            .a = a,
                                            .b = b,
                                            .is_mn_major = kMnMajor,
                                            .depth_stride = kDepthStride,
                                            .out_stride = kOutStride,
                                            .sums = {&top[0].x, &bottom[0].x}},
                    site);
}

}  // namespace gnnengine::gpu
