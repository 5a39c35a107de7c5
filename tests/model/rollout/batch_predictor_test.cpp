// Tests the pipelines of predict, design and eval, on a CPU backend that reports a GPU's properties.
#include <thread>

#include "core/base/tasks.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/evaluation/evaluator.hpp"
#include "tests/support/recording_job.hpp"

namespace gnnengine::test {
namespace {

/// Enables padded batches, and expects all transfers on the thread that constructed it.
class BatchingCpuBackend final : public CpuBackend {
 public:
  explicit BatchingCpuBackend(size_t free_bytes = size_t{1} << 30) : CpuBackend(1), free_bytes_(free_bytes) {}

  DeviceProperties get_properties() const override { return {.is_async = true, .supports_graph_capture = true}; }
  size_t get_available_bytes() const override { return free_bytes_; }
  void upload(void* device, const void* host, size_t bytes) override {
    EXPECT_EQ(std::this_thread::get_id(), owner_);
    CpuBackend::upload(device, host, bytes);
  }
  void download(void* host, const void* device, size_t bytes) override {
    EXPECT_EQ(std::this_thread::get_id(), owner_);
    download_sizes.push_back(bytes);
    CpuBackend::download(host, device, bytes);
  }

  std::vector<size_t> download_sizes;

 private:
  size_t free_bytes_;
  std::thread::id owner_ = std::this_thread::get_id();
};

class BatchPredictorTest : public testing::Test, public RolloutProblem {
 public:
  static BatchPredictorOptions make_options(bool uses_batches, int thread_count, size_t free_bytes = size_t{1} << 30) {
    const auto open_backend = [=]() -> std::unique_ptr<Backend> {
      if (uses_batches) return std::make_unique<BatchingCpuBackend>(free_bytes);
      return std::make_unique<CpuBackend>(thread_count);
    };
    return {.open_backend = open_backend, .thread_count = thread_count, .batch_size = 2};
  }

  static const std::vector<size_t>& get_download_sizes(BatchPredictor& predictor) {
    return dynamic_cast<BatchingCpuBackend&>(predictor.get_predictor().backend()).download_sizes;
  }

  RecordedStates roll_out_single_case(const SimulationCase* simulation_case, int step_count) const {
    RecordedStates states;
    if (simulation_case == nullptr) return states;
    CpuBackend cpu(1);
    Predictor predictor(cpu, model);
    SingleCaseStepper stepper(predictor, *simulation_case);
    std::vector<float> state(simulation_case->initial.size());
    for (int step = 0; step <= step_count; ++step) {
      if (step > 0) stepper.advance(simulation_case->start_time + (step - 1) * model.time_step);
      cpu.download(state.data(), stepper.batch().state().data, state.size() * sizeof(float));
      states.emplace_back(step, state);
    }
    return states;
  }
};

TEST_F(BatchPredictorTest, MatchesSingleRolloutsBitwiseInEveryMode) {
  ASSERT_GT(large.mesh.size(), small.mesh.size() * 9 / 8)
      << "the second batch must exceed the capacity allocated for the first";
  const std::vector<const SimulationCase*> cases{&small,  &small,  &large, &large, nullptr,
                                                 nullptr, nullptr, &large, &small};
  constexpr int kStepCount = 4;
  std::vector<RecordedStates> expected;
  expected.reserve(cases.size());
  for (const SimulationCase* simulation_case : cases)
    expected.push_back(roll_out_single_case(simulation_case, kStepCount));
  for (const bool uses_batches : {false, true}) {
    for (const int thread_count : {1, 3}) {
      BatchPredictor predictor(model, make_options(uses_batches, thread_count));
      EXPECT_TRUE(record_rollouts(predictor, cases, {0, kStepCount}) == expected)
          << uses_batches << " " << thread_count;
    }
  }
}

TEST_F(BatchPredictorTest, SplitsARolloutThatExceedsTheHistoryBuffer) {
  const size_t frame_bytes = 2 * small.initial.size() * sizeof(float);
  // A quarter of the free memory holds two padded frames.
  BatchPredictor predictor(model, make_options(true, 3, 4 * (5 * frame_bytes / 2)));
  const std::vector<const SimulationCase*> cases(4, &small);
  EXPECT_TRUE(record_rollouts(predictor, cases, {0, 4}) == std::vector(4, roll_out_single_case(&small, 4)));
  EXPECT_THAT(get_download_sizes(predictor), testing::ElementsAre(2 * frame_bytes, 2 * frame_bytes, frame_bytes,
                                                                  2 * frame_bytes, 2 * frame_bytes, frame_bytes));
}

TEST_F(BatchPredictorTest, DownloadsOnlyTheRequestedSteps) {
  BatchPredictor predictor(model, make_options(true, 2));
  const std::vector<RecordedStates> results = record_rollouts(predictor, {&small, &large, &small}, {3, 3});
  EXPECT_TRUE(results.at(1) == RecordedStates{roll_out_single_case(&large, 3).back()});
  EXPECT_THAT(get_download_sizes(predictor),
              testing::ElementsAre((small.initial.size() + large.initial.size()) * sizeof(float),
                                   small.initial.size() * sizeof(float)));
}

TEST_F(BatchPredictorTest, BoundsTheUnfinishedJobsAndStopsOnInterrupt) {
  for (const bool uses_batches : {false, true}) {
    std::vector<RecordedStates> results;
    BatchPredictorOptions options = make_options(uses_batches, 2);
    options.check_interrupt = [&] { require(results.size() < 20, "interrupted"); };
    const auto make_job = [&](size_t index) {
      EXPECT_LT(index, results.size() + 8);
      return std::make_unique<RecordingJob>(&small, results);
    };
    EXPECT_EQ(capture_error_message([&] { BatchPredictor(model, options).run_jobs(1000, {1, 1}, make_job); }),
              "interrupted");
    EXPECT_LT(results.size(), 28);
  }
}

TEST_F(BatchPredictorTest, RethrowsTheErrorsOfJobsAndOfOpeningTheDevice) {
  struct FailingJob final : RecordingJob {
    using RecordingJob::RecordingJob;
    void consume_state(const SimulationCase& /*simulation_case*/, int /*step*/,
                       std::span<const float> /*state*/) override {
      throw Error("disk full");
    }
  };
  std::vector<RecordedStates> results;
  const auto capture_error = [&](const BatchPredictorOptions& options) {
    return capture_error_message([&] {
      BatchPredictor(model, options).run_jobs(9, {1, 1}, [&](size_t index) -> std::unique_ptr<RolloutJob> {
        if (index == 5) return std::make_unique<FailingJob>(&small, results);
        return std::make_unique<RecordingJob>(&small, results);
      });
    });
  };
  EXPECT_EQ(capture_error(make_options(false, 3)), "disk full");
  EXPECT_EQ(capture_error(make_options(true, 3)), "disk full");
  EXPECT_EQ(capture_error({.open_backend = []() -> std::unique_ptr<Backend> { throw Error("no GPU"); }}), "no GPU");
}

TEST(RunTasks, RethrowsTheErrorWithTheLowestIndex) {
  std::atomic<bool> later_task_has_run = false;
  const auto run_task = [&](size_t index, int /*thread_index*/) {
    // Task 1 fails after task 2, unless OpenMP grants only one thread.
    for (int attempt = 0; index == 1 && !later_task_has_run && attempt < 1000; ++attempt)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    if (index == 2) later_task_has_run = true;
    require(index == 0, "task {}", index);
  };
  EXPECT_EQ(capture_error_message([&] { run_tasks(3, 3, run_task); }), "task 1");
}

TEST(Evaluate, IsIndependentOfThreadCountAndOverlap) {
  const TemporaryDirectory directory;
  // More frames than one group holds, a gap, a frame between two steps, and a run with a single frame.
  std::vector<double> long_run(45);
  for (size_t index = 0; index < long_run.size(); ++index) long_run[index] = 0.1 * static_cast<double>(index);
  write_wave_data_set(directory / "d.h5", 2, {long_run, {0}, {0, 0.1, 0.2, 0.4, 0.5, 0.55, 0.6}});
  const DataSet data(directory / "d.h5");
  Model model = create_model(load_config({}, {"model.width=8", "model.blocks=1", "model.clock=true"}), data);
  fit_normalisation(model, load_trajectories(model, data));
  model.weights = make_initial_values(Network(model.get_network_config()).parameters(), 1);

  CpuBackend cpu(1);
  BatchingCpuBackend batching;
  const std::vector<RunErrors> expected = evaluate_model(cpu, model, data, {.thread_count = 1});
  const std::vector<RunErrors> actual = evaluate_model(batching, model, data, {.thread_count = 3});
  ASSERT_EQ(expected.size(), 2);
  ASSERT_EQ(actual.size(), 2);
  EXPECT_EQ(actual[0].frames.size(), 44);
  std::vector<std::pair<int, bool>> steps;
  for (const FrameErrors& frame : actual[1].frames) steps.emplace_back(frame.step, !frame.differences[0].empty());
  EXPECT_EQ(steps,
            (std::vector<std::pair<int, bool>>{{1, true}, {2, true}, {4, false}, {5, true}, {6, false}, {6, false}}));
  for (size_t run_index = 0; run_index < 2; ++run_index) {
    EXPECT_TRUE(std::ranges::equal(actual[run_index].frames, expected[run_index].frames, {}, &FrameErrors::differences,
                                   &FrameErrors::differences));
  }
}

}  // namespace
}  // namespace gnnengine::test
