#include "tests/emulator/grid.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>
#include <map>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "tests/emulator/emulator.hpp"
#include "tests/emulator/guarded_memory.hpp"
#include "tests/emulator/runtime.hpp"
#include "tests/emulator/shared_products.hpp"

namespace emulator {
namespace {

namespace context = boost::context;

constexpr int kWarpSize = 32;
constexpr int kWarpGroupThreads = 4 * kWarpSize;

enum class State : uint8_t {
  ready,
  in_warp_instruction,
  in_warp_group_barrier,
  in_barrier,
  in_mbarrier,
  in_named_barrier,
  exited
};

struct Copy {
  void* destination;
  const void* source;  ///< Null for zeros.
  size_t bytes;
  int group;
};

struct BulkCopy {
  void* destination = nullptr;  ///< Null until the copy has started.
  const void* source = nullptr;
  size_t remaining_bytes = 0;
  bool is_mbarrier_fenced = false;
};

struct Thread {
  context::fiber fiber;
  context::fiber scheduler;
  State state = State::ready;
  std::source_location site;
  void (*instruction)(const LaneOperands&) = nullptr;
  void* operands = nullptr;
  std::vector<Copy> copies;
  int committed_group_count = 0;
  bool vote = false;
  const BulkCopy* awaited_copy = nullptr;
  bool has_unfenced_stores = false;
  int named_barrier_index = 0;
  bool awaited_previous_kernel = false;
};

std::string format_site(std::source_location site) {
  const std::string_view path = site.file_name();
  return fmt::format("{}:{}", path.substr(path.rfind('/') + 1), site.line());
}

bool is_at_same_site(const Thread& a, const Thread& b) {
  return a.state == b.state && a.site.line() == b.site.line() && a.site.file_name() == b.site.file_name();
}

class Block {
 public:
  Block(int threads_per_block, const GuardedMemory& shared, const std::function<void()>& body)
      : shared_(shared), threads_(threads_per_block) {
    static context::pooled_fixedsize_stack stacks(size_t{96} << 10);
    if (threads_per_block % kWarpSize != 0) throw Violation("the block size is not a multiple of the warp size");
    shared.poison();
    discard_shared_products();
    for (Thread& thread : threads_) {
      thread.fiber = context::fiber(std::allocator_arg, stacks, [&](context::fiber&& scheduler) {
        thread.scheduler = std::move(scheduler);
        try {
          body();
          if (!thread.copies.empty()) throw Violation("a thread exited with cp.async in flight");
        } catch (const std::exception&) {
          exception_ = std::current_exception();
        }
        thread.state = State::exited;
        return std::move(thread.scheduler);
      });
    }
  }

  void run() {
    do {
      std::vector<int> warps(threads_.size() / kWarpSize);
      std::iota(warps.begin(), warps.end(), 0);
      while (!warps.empty()) {
        const size_t position = pick_index(warps.size());
        if (!advance_warp(warps[position])) warps.erase(warps.begin() + static_cast<ptrdiff_t>(position));
      }
    } while (release_mbarriers() || release_named_barrier() || release_warp_group() ||
             release_barrier(threads_, State::in_barrier, "block"));
    if (is_any_in(threads_, State::in_mbarrier))
      throw Violation("deadlock: a thread waits for a bulk copy that has not begun");
    if (is_any_in(threads_, State::in_named_barrier)) throw Violation("deadlock: a named barrier never completes");
    require_no_shared_products();
    for (const auto& [mbarrier, copy] : bulk_copies_) {
      if (copy.remaining_bytes > 0) throw Violation("a block exited with a bulk copy in flight");
    }
  }

  const GuardedMemory& shared() const { return shared_; }
  std::map<const void*, BulkCopy>& bulk_copies() { return bulk_copies_; }
  BulkCopy& get_bulk_copy(const void* mbarrier) {
    const auto found = bulk_copies_.find(mbarrier);
    if (found == bulk_copies_.end()) throw Violation("an mbarrier that is not initialised");
    return found->second;
  }
  void count_named_barrier_arrival(int barrier_index) {
    if (++named_barrier_arrivals_[barrier_index] > 2 * kWarpGroupThreads) {
      throw Violation("an arrival at a named barrier whose previous phase is incomplete");
    }
  }
  Thread& current() { return threads_[current_thread.x]; }

  void suspend(State state, std::source_location site) {
    Thread& thread = current();
    thread.state = state;
    thread.site = site;
    thread.scheduler = std::move(thread.scheduler).resume();
  }

  bool wait_at_barrier(State kind, bool predicate, std::source_location site) {
    current().vote = predicate;
    suspend(kind, site);
    return current().vote;
  }

 private:
  size_t pick_index(size_t count) {
    if (settings().order == WarpOrder::shuffled) return random_() % count;
    return settings().order == WarpOrder::ascending ? 0 : count - 1;
  }

  /// Runs each lane to its next synchronisation point. Returns whether the warp can continue without other warps.
  bool advance_warp(int warp) {
    const std::span<Thread> lanes = std::span(threads_).subspan(static_cast<size_t>(warp) * kWarpSize, kWarpSize);
    const size_t lane_xor_mask = pick_index(kWarpSize);
    for (size_t position = 0; position < kWarpSize; ++position) {
      Thread& thread = lanes[position ^ lane_xor_mask];
      if (thread.state != State::ready) continue;
      current_thread.x = static_cast<unsigned>(&thread - threads_.data());
      thread.fiber = std::move(thread.fiber).resume();
      if (exception_) std::rethrow_exception(exception_);
    }
    const auto waiting = std::ranges::find(lanes, State::in_warp_instruction, &Thread::state);
    if (waiting == lanes.end() || is_any_in(lanes, State::in_mbarrier)) return false;
    if (!std::ranges::all_of(lanes, [&](const Thread& lane) { return is_at_same_site(lane, *waiting); })) {
      throw Violation(fmt::format("only part of a warp reached {}", format_site(waiting->site)));
    }
    LaneOperands operands{};
    std::ranges::transform(lanes, operands.begin(), &Thread::operands);
    waiting->instruction(operands);
    for (Thread& lane : lanes) lane.state = State::ready;
    return true;
  }

  /// If any of `threads` waits at a barrier of type `kind`, requires that all do, releases them and returns true.
  static bool release_barrier(std::span<Thread> threads, State kind, const char* scope_name) {
    const auto waiting = std::ranges::find(threads, kind, &Thread::state);
    if (waiting == threads.end()) return false;
    if (!std::ranges::all_of(threads, [&](const Thread& thread) { return is_at_same_site(thread, *waiting); })) {
      throw Violation(
          fmt::format("only part of a {} reached the barrier at {}", scope_name, format_site(waiting->site)));
    }
    const bool any_vote = std::ranges::any_of(threads, &Thread::vote);
    for (Thread& thread : threads) {
      thread.state = State::ready;
      thread.vote = any_vote;
    }
    return true;
  }

  static bool is_any_in(std::span<const Thread> threads, State state) {
    return std::ranges::find(threads, state, &Thread::state) != threads.end();
  }

  bool release_named_barrier() {
    for (auto& [barrier_index, arrival_count] : named_barrier_arrivals_) {
      if (arrival_count != 2 * kWarpGroupThreads) continue;
      arrival_count = 0;
      for (Thread& thread : threads_) {
        const bool is_waiting = thread.state == State::in_named_barrier && thread.named_barrier_index == barrier_index;
        if (is_waiting) thread.state = State::ready;
      }
      return true;
    }
    return false;
  }

  bool release_mbarriers() {
    bool released = false;
    for (Thread& thread : threads_) {
      if (thread.state != State::in_mbarrier || thread.awaited_copy->destination == nullptr) continue;
      thread.state = State::ready;
      released = true;
    }
    return released;
  }

  /// Releases at most one warpgroup, so that it can run ahead of the others.
  bool release_warp_group() {
    const size_t group_count = threads_.size() / kWarpGroupThreads;
    for (size_t position = 0, first = group_count > 0 ? pick_index(group_count) : 0; position < group_count;
         ++position) {
      const auto group =
          std::span(threads_).subspan((first + position) % group_count * kWarpGroupThreads, kWarpGroupThreads);
      if (is_any_in(group, State::in_mbarrier) || is_any_in(group, State::in_named_barrier)) continue;
      if (release_barrier(group, State::in_warp_group_barrier, "warp group")) return true;
    }
    return false;
  }

  const GuardedMemory& shared_;
  std::vector<Thread> threads_;
  std::exception_ptr exception_;
  std::minstd_rand random_{current_block.x + 1};
  std::map<const void*, BulkCopy> bulk_copies_;
  std::map<int, int> named_barrier_arrivals_;
};

Block* running_block = nullptr;

}  // namespace

bool is_skipped(std::source_location site) {
  static std::map<std::pair<const char*, unsigned>, std::string> names;
  std::string& name = names[{site.file_name(), site.line()}];
  if (name.empty()) name = format_site(site);
  if (current_thread.x == 0) counters().sites.insert(name);
  return name == settings().skipped_site;
}

void run_grid(int block_count, int threads_per_block, size_t shared_bytes, const std::function<void()>& thread_body) {
  const GuardedMemory shared(shared_bytes, 16);
  block_size.x = threads_per_block;
  for (int position = 0; position < block_count; ++position) {
    current_block.x = settings().order == WarpOrder::ascending ? position : block_count - 1 - position;
    Block block(threads_per_block, shared, thread_body);
    running_block = &block;
    block.run();
    if (!shared.is_padding_intact()) throw Violation("a write outside the block's shared memory");
  }
  running_block = nullptr;
}

std::byte* get_block_shared_memory() { return running_block->shared().data(); }

void require_shared_memory(const void* memory, size_t bytes) {
  if (!running_block->shared().contains(memory, bytes)) throw Violation("an address outside the block's shared memory");
}

bool sync_block(bool predicate, std::source_location site) {
  return is_skipped(site) ? predicate : running_block->wait_at_barrier(State::in_barrier, predicate, site);
}

bool vote_in_warp_group(bool predicate, std::source_location site) {
  if (block_size.x % kWarpGroupThreads != 0)
    throw Violation("the block size is not a multiple of 128 threads (whole warp groups)");
  return running_block->wait_at_barrier(State::in_warp_group_barrier, predicate, site);
}

void sync_warp_group(std::source_location site) {
  if (!is_skipped(site)) vote_in_warp_group(false, site);
}

void arrive_at_named_barrier(int barrier_index) { running_block->count_named_barrier_arrival(barrier_index); }

void wait_at_named_barrier(int barrier_index, std::source_location site) {
  running_block->count_named_barrier_arrival(barrier_index);
  running_block->current().named_barrier_index = barrier_index;
  if (!is_skipped(site)) running_block->suspend(State::in_named_barrier, site);
}

void mark_unfenced_store() { running_block->current().has_unfenced_stores = true; }

void fence_shared_stores(std::source_location site) {
  if (is_skipped(site)) return;
  running_block->current().has_unfenced_stores = false;
  for (auto& [mbarrier, copy] : running_block->bulk_copies()) copy.is_mbarrier_fenced = true;
}

void require_fenced_stores() {
  if (running_block->current().has_unfenced_stores)
    throw Violation("wgmma after shared-memory stores without a proxy fence");
}

void run_warp_instruction(void (*instruction)(const LaneOperands&), void* operands, std::source_location site) {
  running_block->current().instruction = instruction;
  running_block->current().operands = operands;
  running_block->suspend(State::in_warp_instruction, site);
}

void sync_warp(std::source_location site) {
  if (!is_skipped(site)) run_warp_instruction([](const LaneOperands& /*lanes*/) {}, nullptr, site);
}

void begin_copy(void* shared, const void* global, size_t bytes, bool valid) {
  if ((reinterpret_cast<uintptr_t>(shared) | reinterpret_cast<uintptr_t>(global)) % bytes != 0) {
    throw Violation("a cp.async that is not aligned");
  }
  require_shared_memory(shared, bytes);
  if (valid) require_device_memory(global, bytes, "the source of cp.async");
  std::memset(shared, 0xff, bytes);
  running_block->current().copies.push_back(
      {shared, valid ? global : nullptr, bytes, running_block->current().committed_group_count});
}

void commit_copy_group() { ++running_block->current().committed_group_count; }

void wait_for_copy_groups(int pending_count, std::source_location site) {
  if (is_skipped(site)) return;
  Thread& thread = running_block->current();
  std::erase_if(thread.copies, [&](const Copy& copy) {
    if (copy.group >= thread.committed_group_count - pending_count) return false;
    thread.has_unfenced_stores = true;
    constexpr std::array<std::byte, 16> kZeros{};
    std::memcpy(copy.destination, copy.source != nullptr ? copy.source : kZeros.data(), copy.bytes);
    return true;
  });
}

void init_mbarrier(const void* mbarrier) {
  require_shared_memory(mbarrier, sizeof(uint64_t));
  running_block->bulk_copies()[mbarrier] = {};
}

void begin_bulk_copy(void* shared, const void* global, size_t bytes, const void* mbarrier) {
  require_shared_memory(shared, bytes);
  require_device_memory(global, bytes, "the source of a bulk copy");
  BulkCopy& copy = running_block->get_bulk_copy(mbarrier);
  if (copy.destination != nullptr) throw Violation("a second bulk copy on one mbarrier");
  if (!copy.is_mbarrier_fenced) throw Violation("a bulk copy after mbarrier.init without a proxy fence");
  copy = {shared, global, bytes};
}

void wait_for_bulk_copy(const void* mbarrier, std::source_location site) {
  if (is_skipped(site)) return;
  BulkCopy& copy = running_block->get_bulk_copy(mbarrier);
  running_block->current().awaited_copy = &copy;
  if (copy.destination == nullptr) running_block->suspend(State::in_mbarrier, site);
  std::memcpy(copy.destination, copy.source, std::exchange(copy.remaining_bytes, 0));
}

void mark_previous_kernel_awaited() { running_block->current().awaited_previous_kernel = true; }

void require_previous_kernel_awaited() {
  if (!running_block->current().awaited_previous_kernel)
    throw Violation("a thread that never awaited the previous kernel");
}

}  // namespace emulator
