#include <locale>
#include <thread>

#include "model/workflows/import_runs.hpp"
#include "model/workflows/predict_to_directory.hpp"
#include "tests/support/support.hpp"
#include "tests/support/vtk_support.hpp"

namespace gnnengine {
namespace {

/// A run of two frames.
class WorkflowsTest : public testing::Test {
 protected:
  WorkflowsTest() {
    std::filesystem::create_directory(run_path_);
    for (const std::string name : {"snapshot-1.vtk", "snapshot-1.1.vtk", "design.toml"})
      std::filesystem::copy(test::get_example_run_path("valid/valid-01/" + name), run_path_);
  }

  test::TemporaryDirectory directory_;
  std::filesystem::path run_path_ = directory_ / "run";
  ImportJob import_job_{.run_paths = {run_path_}, .output_path = directory_ / "data.h5", .process_count = 1};
  PredictionOptions prediction_options_{.model_path = test::get_source_path("tests/data/model-v1.h5"),
                                        .input_kind = PredictionOptions::InputKind::runs,
                                        .input_path = run_path_,
                                        .output_directory = directory_ / "output",
                                        .step_count = 1,
                                        .device = {.name = "cpu", .thread_count = 1}};
};

TEST_F(WorkflowsTest, ImportAndPredictWhileAnotherThreadRuns) {
  // This takes the mutex of the global locale, which a child process without exec could inherit in a locked state.
  const std::jthread other_thread([](const std::stop_token& stop_token) {
    while (!stop_token.stop_requested()) {
      std::locale::global(std::locale());
      std::this_thread::yield();
    }
  });
  const ImportResult result = import_runs(import_job_);
  EXPECT_EQ(result.run_count, 1);
  EXPECT_EQ(result.frame_count, 2);

  std::vector<double> times;
  const std::vector<Prediction> predictions = predict_to_directory(
      prediction_options_, {}, {.on_frame = [&](const PredictedFrame& frame) { times.push_back(frame.time); }});
  ASSERT_EQ(predictions.size(), 1);
  EXPECT_THAT(times, testing::ElementsAre(testing::DoubleNear(1, 1e-6), testing::DoubleNear(1.1, 1e-6)));
  EXPECT_EQ(predictions[0].series_path, directory_ / "output/run/run.pvd");
  EXPECT_EQ(test::read_run_frames(predictions[0].series_path).size(), 2);
}

TEST_F(WorkflowsTest, CancelledImportWritesNothingEvenIfDamagedFilesAreSkipped) {
  import_job_.skips_damaged_files = true;
  size_t read_count = 0;
  const Callbacks callbacks{.report_progress = [&](size_t done_count, size_t /*total_count*/,
                                                   std::string_view /*unit*/) { read_count = done_count; },
                            .is_cancelled = [&] { return read_count == 1; }};
  EXPECT_THROW(import_runs(import_job_, callbacks), Cancelled);
  EXPECT_FALSE(std::filesystem::exists(import_job_.output_path));
}

TEST_F(WorkflowsTest, FailedObserverWritesNoPrediction) {
  const PredictionObserver observer{
      .on_finish = [](std::span<const Prediction> /*predictions*/) { throw Error("observer failed"); }};
  EXPECT_EQ(test::capture_error_message([&] { predict_to_directory(prediction_options_, {}, observer); }),
            "observer failed");
  EXPECT_FALSE(std::filesystem::exists(prediction_options_.output_directory));
}

}  // namespace
}  // namespace gnnengine
