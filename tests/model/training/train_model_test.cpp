#include "model/training/train_model.hpp"

#include <future>

#include "core/cpu/cpu_backend.hpp"
#include "model/spec/checkpoint.hpp"
#include "model/spec/model_file.hpp"
#include "tests/support/channel_support.hpp"

namespace gnnengine::test {
namespace {

class TrainModel : public testing::Test {
 protected:
  static constexpr int kTotalStepCount = 4;

  TrainingOptions make_options(const std::string& directory_name) const {
    return {.data_path = get_source_path("tests/data/data-set-v1.h5"),
            .output_directory = directory_ / directory_name,
            .config_path = get_source_path("docs/examples/nozzle/nozzle.toml"),
            .overrides = {"mesh.cells=60", "mesh.wall_level=6", "model.width=8", "model.coarse_widths=[8]",
                          "model.coarse_blocks=[1]"},
            .step_count = kTotalStepCount};
  }

  static TrainingResult train_on_cpu(const TrainingOptions& options, const TrainingCallbacks& callbacks = {}) {
    return train_model(options, [] { return std::make_unique<CpuBackend>(1); }, callbacks);
  }

  TemporaryDirectory directory_;
};

TEST_F(TrainModel, ResumesBitwiseBeforeAndAfterHeldOutRunsJoin) {
  const std::filesystem::path data_path = write_channel_data_set(directory_ / "d.h5", make_channel_mesh(8, 2));
  const auto train_with_interruption = [&](int interrupted_step) {
    TrainingOptions options{
        .data_path = data_path, .output_directory = directory_ / std::to_string(interrupted_step), .step_count = 20};
    int64_t step = 0;
    std::string log_text;
    TrainingCallbacks callbacks;
    callbacks.log = [&](const std::string& line) { log_text += line; };
    callbacks.report_status = [&](const TrainingStatus& status) { step = status.step; };
    callbacks.is_cancelled = [&] { return !options.resume && step >= interrupted_step; };
    options.resume = !train_on_cpu(options, callbacks).is_finished;
    EXPECT_EQ(options.resume, interrupted_step < 20);
    if (options.resume) train_on_cpu(options, callbacks);
    EXPECT_THAT(log_text, testing::HasSubstr("step 10  the held-out runs join"));
    return load_model(options.output_directory / "model.h5").weights.at("decoder.third.weight").values;
  };
  const std::vector<float> expected = train_with_interruption(100);
  for (const int interrupted_step : {4, 9, 10, 16})
    EXPECT_EQ(train_with_interruption(interrupted_step), expected) << interrupted_step;
}

TEST_F(TrainModel, CancelsAndResumesInOneProcessWithoutPrinting) {
  std::vector<std::string> log_lines;
  std::vector<TrainingStatus> statuses;
  std::vector<size_t> remaining_frame_counts;
  TrainingCallbacks callbacks;
  callbacks.log = [&](const std::string& line) { log_lines.push_back(line); };
  callbacks.report_progress = [&](size_t done_count, size_t total_count, std::string_view /*unit*/) {
    remaining_frame_counts.push_back(total_count - done_count);
  };
  callbacks.report_status = [&](const TrainingStatus& status) { statuses.push_back(status); };
  callbacks.is_cancelled = [&] { return statuses.size() == 1; };
  TrainingOptions options = make_options("run");

  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  TrainingResult cancelled;
  TrainingResult resumed;
  const std::string error_message = capture_error_message([&] {
    cancelled = train_on_cpu(options, callbacks);
    options.resume = true;
    options.validation_path = options.data_path;
    resumed = train_on_cpu(options, callbacks);
  });
  const std::string printed_text = testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr();
  ASSERT_EQ(error_message, "");
  EXPECT_EQ(printed_text, "");

  EXPECT_FALSE(cancelled.is_finished);
  EXPECT_TRUE(resumed.is_finished);
  EXPECT_EQ(load_checkpoint(directory_ / "run/checkpoint-previous.h5").trainer.get_step_count(), 2);
  EXPECT_EQ(load_checkpoint(directory_ / "run/checkpoint.h5").trainer.get_step_count(), kTotalStepCount);
  EXPECT_TRUE(load_model(resumed.model_path).weights == resumed.model.weights);
  EXPECT_EQ(resumed.validation_errors.size(), resumed.model.fields.size());
  EXPECT_THAT(log_lines, testing::Contains(testing::StartsWith("learning ")).Times(2));
  EXPECT_THAT(log_lines, testing::Contains("resuming after step 2"));
  EXPECT_THAT(log_lines, testing::Contains(testing::StartsWith("step 4  validation rollout")));
  EXPECT_THAT(remaining_frame_counts, testing::Contains(0U).Times(3));
  ASSERT_EQ(std::ssize(statuses), kTotalStepCount);
  for (int step = 1; step <= kTotalStepCount; ++step) {
    const TrainingStatus& status = statuses[step - 1];
    EXPECT_EQ(status.step, step);
    EXPECT_EQ(status.interval.step_count, 1);
    EXPECT_EQ(status.progress, static_cast<double>(step) / kTotalStepCount);
    EXPECT_GT(status.loss, 0);
    EXPECT_GT(status.seconds, step > 1 ? statuses[step - 2].seconds : 0);
  }
}

TEST_F(TrainModel, ConcurrentStreamedAndResidentRunsGiveIdenticalWeights) {
  TrainingOptions streamed_options = make_options("streamed");
  streamed_options.overrides.emplace_back("training.data_gib=1e-6");
  std::vector<std::string> log_lines;
  TrainingCallbacks callbacks;
  callbacks.log = [&](const std::string& line) { log_lines.push_back(line); };
  auto streamed = std::async(std::launch::async, [&] { return train_on_cpu(streamed_options, callbacks); });
  const TrainingResult resident = train_on_cpu(make_options("resident"));
  ASSERT_FALSE(resident.model.weights.empty());
  EXPECT_TRUE(streamed.get().model.weights == resident.model.weights);
  EXPECT_THAT(log_lines, testing::Contains(testing::HasSubstr("are streamed")));
}

TEST_F(TrainModel, CancellationBeforeTheFirstStepLeavesNoOutput) {
  TrainingCallbacks callbacks;
  callbacks.is_cancelled = [] { return true; };
  EXPECT_THROW(train_on_cpu(make_options("new/run"), callbacks), Cancelled);
  EXPECT_TRUE(std::filesystem::is_empty(directory_.path()));
}

TEST_F(TrainModel, RejectsInvalidOptionsByName) {
  const auto capture_error_after = [&](const std::function<void(TrainingOptions&)>& modify_options) {
    TrainingOptions options = make_options("run");
    modify_options(options);
    return capture_error_message([&] { train_on_cpu(options); });
  };
  EXPECT_EQ(capture_error_after([](auto& options) { options.output_directory.clear(); }),
            "output_directory is required");
  EXPECT_EQ(capture_error_after([](auto& options) { options.minutes = 1; }), "minutes excludes step_count");
  EXPECT_EQ(capture_error_after([](auto& options) { options.minutes = NAN; }), "minutes must be in (0, 1e6], got nan");
  EXPECT_EQ(capture_error_after([](auto& options) { options.resume = options.overwrite = true; }),
            "overwrite excludes resume");
  EXPECT_THAT(capture_error_after([](auto& options) { options.step_count = 0; }),
              testing::StartsWith("step_count must be in"));
  EXPECT_THAT(capture_error_after([](auto& options) { options.checkpoint_interval = 0; }),
              testing::StartsWith("checkpoint_interval must be in"));
}

}  // namespace
}  // namespace gnnengine::test
