// An OpenMP loop waits for every thread of its team. A step has hundreds of short loops, so one other busy process
// would make it many times slower than on one thread. In this thread pool, the calling thread runs each task that its
// worker has not started, so a descheduled worker does not block the loop.
#include "core/cpu/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <omp.h>

#include <atomic>
#include <chrono>
#include <deque>
#include <system_error>
#include <thread>

namespace gnnengine::cpu {
namespace {

class alignas(128) WorkerThread {
 public:
  WorkerThread() = default;
  WorkerThread(const WorkerThread&) = delete;
  WorkerThread& operator=(const WorkerThread&) = delete;
  ~WorkerThread() { set_state(kShutdown); }

  void start(int part) noexcept {
    try {
      thread_ = std::jthread([this, part] { run_loop(part); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the caller then runs the tasks.
    }
  }

  void submit_task(void (*task)(const void*, int), const void* context) {
    task_ = task;
    context_ = context;
    set_state(kSubmitted);
  }

  bool try_cancel_task() { return try_claim_task(kIdle); }

  void wait_for_task() const {
    wait_for_state_change(kRunning, [] { hwy::Pause(); });
  }

 private:
  // The state is an int, so that std::atomic can wait on it directly with a futex.
  static constexpr int kIdle = 0, kSubmitted = 1, kRunning = 2, kShutdown = 3;

  void set_state(int state) {
    state_ = state;
    state_.notify_all();
  }

  bool try_claim_task(int state) {
    int expected = kSubmitted;
    return state_ == kSubmitted && state_.compare_exchange_strong(expected, state);
  }

  /// Spins before blocking, because most waits are shorter than a sleep and a wake-up.
  template <class SpinAction>
  void wait_for_state_change(int old_state, const SpinAction& spin_action) const {
    const auto spin_deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(500);
    while (state_ == old_state && std::chrono::steady_clock::now() < spin_deadline) spin_action();
    state_.wait(old_state);
  }

  void run_loop(int part) {
    while (state_ != kShutdown) {
      if (try_claim_task(kRunning)) {
        task_(context_, part);
        set_state(kIdle);
      }
      // Yields, because the calling thread may be waiting to run on this core.
      wait_for_state_change(kIdle, std::this_thread::yield);
    }
  }

  std::atomic<int> state_ = kIdle;
  void (*task_)(const void*, int) = nullptr;
  const void* context_ = nullptr;
  std::jthread thread_;
};

void spawn_workers(std::deque<WorkerThread>& workers, int part_count) {
  const int first_new_part = static_cast<int>(workers.size()) + 1;
  workers.resize(part_count - 1);
  // A thread inherits its parent's CPU affinity, so under OMP_PROC_BIND each worker is started by the OpenMP thread
  // with the same index.
#pragma omp parallel for schedule(static, 1) num_threads(part_count) if (omp_get_proc_bind() != omp_proc_bind_false)
  for (int part = 0; part < part_count; ++part) {
    if (part >= first_new_part) workers[part - 1].start(part);
  }
}

}  // namespace

void run_on_thread_pool(int part_count, void (*task)(const void*, int), const void* context) {
  // Run serially inside a host's parallel region, which already occupies the cores.
  if (part_count == 1 || omp_get_active_level() >= omp_get_max_active_levels()) {
    for (int part = 0; part < part_count; ++part) task(context, part);
    return;
  }
  thread_local std::deque<WorkerThread> workers;
  if (static_cast<int>(workers.size()) < part_count - 1) spawn_workers(workers, part_count);
  for (int part = 1; part < part_count; ++part) workers[part - 1].submit_task(task, context);
  task(context, 0);
  for (int part = 1; part < part_count; ++part) {
    if (workers[part - 1].try_cancel_task()) task(context, part);
  }
  for (int part = 1; part < part_count; ++part) workers[part - 1].wait_for_task();
}

}  // namespace gnnengine::cpu
