// Runs independent host tasks on several threads.
#pragma once

#include <cstddef>
#include <functional>

namespace gnnengine {

/// Returns `requested_count`, or OpenMP's default if that is zero.
int resolve_thread_count(int requested_count);

/// `thread_index` is less than the thread count, and is unique among concurrently running tasks.
using Task = std::function<void(size_t task_index, int thread_index)>;

/// Runs `task_count` tasks and returns when all have finished. The calling thread first runs `foreground`, if it is not
/// empty; device calls belong there, because CUDA's current device is per thread.
/// Rethrows the exception of `foreground`, or else that of the failed task with the lowest index.
void run_tasks(int thread_count, size_t task_count, const Task& task, const std::function<void()>& foreground = {});

}  // namespace gnnengine
