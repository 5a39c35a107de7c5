#pragma once

#ifdef __SSE__
#include <pmmintrin.h>
#endif

#include <algorithm>
#include <cstdint>

namespace gnnengine::cpu {

/// Flushes denormals to zero within a scope, because each costs about 100 cycles on x86. Restores the thread's previous
/// mode on exit.
class FlushDenormals {
 public:
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
#ifdef __SSE__
  FlushDenormals() : saved_mode_(_mm_getcsr()) {
    _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }
  ~FlushDenormals() { _mm_setcsr(saved_mode_); }

 private:
  unsigned saved_mode_;
#else
  FlushDenormals() = default;
#endif
};

/// Calls `task(context, part)` once for each part, on the calling thread and its persistent worker threads. Parts must
/// not wait for each other, because the calling thread runs any part that a worker has not started.
void run_on_thread_pool(int part_count, void (*task)(const void* context, int part), const void* context);

/// A static partition of `item_count` items into contiguous ranges, so that results do not depend on thread scheduling.
struct StaticPartition {
  /// `grain_size` is the minimum number of items per part.
  StaticPartition(int size, int grain_size, int thread_count)
      : item_count(size), part_count(std::clamp(size / std::max(grain_size, 1), 1, thread_count)) {}

  int get_part_begin(int part) const { return static_cast<int>(static_cast<int64_t>(item_count) * part / part_count); }

  /// Calls `work(part, begin, end)` for each part, in parallel.
  template <class Work>
  void run(const Work& work) const {
    const auto run_part = [&](int part) {
      [[maybe_unused]] const FlushDenormals flush;
      work(part, get_part_begin(part), get_part_begin(part + 1));
    };
    run_on_thread_pool(
        part_count, [](const void* context, int part) { (*static_cast<decltype(&run_part)>(context))(part); },
        &run_part);
  }

  int item_count;
  int part_count;
};

}  // namespace gnnengine::cpu
