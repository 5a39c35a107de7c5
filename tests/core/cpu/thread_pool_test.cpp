#include "core/cpu/thread_pool.hpp"
#include <gmock/gmock.h>
#include <omp.h>
#include <unistd.h>

#include <latch>
#include <random>
#include <set>
#include <thread>

#include "core/cpu/cpu_backend.hpp"

namespace gnnengine::test {
namespace {

#ifdef __SSE__
TEST(CpuBackend, FlushesDenormalsAndRestoresFloatingPointMode) {
  CpuBackend cpu(1);
  float value = 1e-40F;
  const Matrix matrix = dense(&value, 1, 1);
  const unsigned original = _mm_getcsr();
  const unsigned modified = original | _MM_ROUND_UP;
  _mm_setcsr(modified);
  cpu.for_each(1, 1, kernels::Add{matrix, matrix, matrix});
  const unsigned after = _mm_getcsr();
  _mm_setcsr(original);
  EXPECT_EQ(after, modified);
  EXPECT_EQ(value, 0);
}
#endif

/// Whether each of many loops of random length visits every item once. Pauses let the worker threads sleep.
bool visits_each_item_once(unsigned seed) {
  std::mt19937 random(seed);
  for (int iteration = 0; iteration < 2000; ++iteration) {
    std::vector<int> visits(random() % 2000);
    cpu::StaticPartition(static_cast<int>(visits.size()), 1, 1 + static_cast<int>(random() % 6))
        .run([&](int, int begin, int end) {
          for (int index = begin; index < end; ++index) ++visits[index];
        });
    if (std::ranges::count(visits, 1) != std::ssize(visits)) return false;
    if (iteration % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

TEST(ThreadPool, VisitsEachItemOnceWithConcurrentCallers) {
  const std::jthread second_caller([] { EXPECT_TRUE(visits_each_item_once(1)); });
  EXPECT_TRUE(visits_each_item_once(2));
}

TEST(ThreadPool, RunsPartitionsConcurrently) {
  std::latch all_started(4);
  std::array<std::thread::id, 4> thread_ids;
  cpu::StaticPartition(4, 1, 4).run([&](int partition, int, int) {
    all_started.arrive_and_wait();
    thread_ids[partition] = std::this_thread::get_id();
  });
  EXPECT_EQ(std::set(thread_ids.begin(), thread_ids.end()).size(), 4);
}

// A forked process has no worker threads, which is equivalent to workers that are never scheduled.
TEST(ThreadPool, CompletesIfWorkerThreadsNeverRun) {
  ASSERT_TRUE(visits_each_item_once(3));
  EXPECT_EXIT(_exit(visits_each_item_once(4) ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(ThreadPool, RunsOnCallingThreadInsideOpenMpRegion) {
  omp_set_max_active_levels(1);
#pragma omp parallel num_threads(2)
  {
    std::array<std::thread::id, 3> thread_ids;
    cpu::StaticPartition(3, 1, 3).run([&](int partition, int, int) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      thread_ids[partition] = std::this_thread::get_id();
    });
    EXPECT_THAT(thread_ids, testing::Each(std::this_thread::get_id()));
  }
}

}  // namespace
}  // namespace gnnengine::test
