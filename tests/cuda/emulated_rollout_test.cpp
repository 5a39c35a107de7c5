// The CUDA runtime calls of a sequence of rollout batches.
#include "tests/support/emulated_devices.hpp"
#include "tests/support/recording_job.hpp"

namespace gnnengine::test {
namespace {

TEST(EmulatedBatchPredictor, ReusesMemoryAndCudaGraphsAndDownloadsOnlyFinalState) {
  const RolloutProblem problem;
  const SimulationCase* const small = &problem.small;
  const SimulationCase* const large = &problem.large;
  BatchPredictor predictor(
      problem.model, {.open_backend = [] { return open_emulated_backend(); }, .thread_count = 2, .batch_size = 2});
  constexpr StepRange kLastStep{2, 2};
  const std::vector<RecordedStates> expected = record_rollouts(predictor, {large, small}, kLastStep);

  emulator::Counters& counters = emulator::counters();
  counters = {};
  EXPECT_TRUE(record_rollouts(predictor, {large, small, large, small}, kLastStep) ==
              (std::vector{expected[0], expected[1], expected[0], expected[1]}));
  EXPECT_EQ(counters.allocation_count, 0);
  EXPECT_EQ(counters.graph_capture_count, 0);
  EXPECT_EQ(counters.replay_count, 2 * kLastStep.last);
  // Two uploads for each case, and one download for each batch.
  EXPECT_EQ(counters.synchronisation_count, 2 * 4 + 2);
  EXPECT_EQ(counters.downloaded_bytes, 2 * (small->initial.size() + large->initial.size()) * sizeof(float));

  // A partial batch captures a new CUDA graph but allocates no memory, and its results are bitwise identical.
  EXPECT_TRUE(record_rollouts(predictor, {small}, kLastStep).at(0) == expected[1]);
  EXPECT_EQ(counters.allocation_count, 0);
  EXPECT_EQ(counters.graph_capture_count, 1);
}

}  // namespace
}  // namespace gnnengine::test
