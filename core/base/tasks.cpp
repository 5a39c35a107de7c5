#include "core/base/tasks.hpp"

#include <omp.h>

#include <atomic>
#include <exception>

namespace gnnengine {

int resolve_thread_count(int requested_count) { return requested_count > 0 ? requested_count : omp_get_max_threads(); }

void run_tasks(int thread_count, size_t task_count, const Task& task, const std::function<void()>& foreground) {
  std::exception_ptr foreground_error;
  std::exception_ptr task_error;
  std::atomic<size_t> next_index = 0;
  std::atomic<size_t> failed_index = task_count;
  const bool is_parallel = task_count + (foreground ? 1 : 0) > 1;
#pragma omp parallel num_threads(thread_count) if (is_parallel)
  {
    const int thread_index = omp_get_thread_num();
    try {
      if (thread_index == 0 && foreground) foreground();
    } catch (...) {
      foreground_error = std::current_exception();
      failed_index = 0;
    }
    for (size_t index = next_index++; index < failed_index; index = next_index++) {
      try {
        task(index, thread_index);
      } catch (...) {
#pragma omp critical(gnnengine_task_error)
        if (index < failed_index) {
          failed_index = index;
          task_error = std::current_exception();
        }
      }
    }
  }
  if (foreground_error) std::rethrow_exception(foreground_error);
  if (task_error) std::rethrow_exception(task_error);
}

}  // namespace gnnengine
