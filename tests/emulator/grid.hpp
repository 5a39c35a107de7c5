// Runs a kernel's threads as fibers, one block at a time.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <source_location>

namespace emulator {

struct Dim2 {
  unsigned x = 0;
  unsigned y = 0;
};
inline Dim2 current_thread;
inline Dim2 current_block;
inline Dim2 block_size;

void run_grid(int block_count, int threads_per_block, size_t shared_bytes, const std::function<void()>& thread_body);

// The functions below are called from an emulated thread.
std::byte* get_block_shared_memory();
void require_shared_memory(const void* memory, size_t bytes);

/// Records a synchronisation site, and returns whether it is Settings::skipped_site.
bool is_skipped(std::source_location site);

/// __syncthreads_or: returns whether `predicate` is true in any thread of the block.
bool sync_block(bool predicate, std::source_location site);

/// Like sync_block, for the four warps of a warpgroup.
bool vote_in_warp_group(bool predicate, std::source_location site);

/// Like vote_in_warp_group, but Settings::skipped_site can disable it.
void sync_warp_group(std::source_location site);

/// A named barrier for two warpgroups: one arrives without blocking, and the other waits.
void arrive_at_named_barrier(int barrier_index);
void wait_at_named_barrier(int barrier_index, std::source_location site);

/// wgmma reads shared memory through the async proxy, so writes by stmatrix and cp.async need a proxy fence.
void mark_unfenced_store();
void fence_shared_stores(std::source_location site);
void require_fenced_stores();

using LaneOperands = std::array<void*, 32>;
/// Waits until all lanes reach this instruction, and then runs `instruction` once on all lanes' operands.
void run_warp_instruction(void (*instruction)(const LaneOperands&), void* operands, std::source_location site);
void sync_warp(std::source_location site);

/// Emulates cp.async: poisons the destination immediately, and copies the data only when the thread waits for it.
void begin_copy(void* shared, const void* global, size_t bytes, bool valid);
void commit_copy_group();
void wait_for_copy_groups(int pending_count, std::source_location site);

void init_mbarrier(const void* mbarrier);
/// Emulates a TMA bulk copy: copies the data when the first thread of the block waits on `mbarrier`.
void begin_bulk_copy(void* shared, const void* global, size_t bytes, const void* mbarrier);
void wait_for_bulk_copy(const void* mbarrier, std::source_location site);

/// With programmatic dependent launch, a kernel that exits without waiting lets its successor race its predecessor.
void mark_previous_kernel_awaited();
void require_previous_kernel_awaited();

}  // namespace emulator
