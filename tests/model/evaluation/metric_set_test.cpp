#include "model/evaluation/metric_set.hpp"

#include "core/cpu/cpu_backend.hpp"
#include "model/evaluation/evaluation_summary.hpp"
#include "model/evaluation/objective_metrics.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// Measures the pressure of the first cell, and a metric that is never defined.
class PressureProbeMeasurer final : public Measurer {
 public:
  PressureProbeMeasurer(const Model& model, const Design& /*design*/, const ModelMesh& /*mesh*/)
      : channel_(find_first_channel(model.fields, Role::pressure)) {}

  Measurement measure(const FieldView& state) const override { return {{state.values[channel_], NAN}}; }

 private:
  int channel_;
};

std::shared_ptr<const MetricSet> make_pressure_probe_set(MetricKind kind) {
  return make_metric_set<PressureProbeMeasurer>(
      {.name = "probe", .kind = kind, .metrics = {{"pressure", "pressure"}, {"undefined", "undefined"}}});
}

class MetricSetEvaluation : public testing::Test {
 protected:
  MetricSetEvaluation() {
    write_wave_data_set(directory_ / "waves.h5", 2, {{0, 0.25, 0.5}});
    const DataSet data(directory_ / "waves.h5");
    model_ = create_model(load_config({}, {"model.width=8", "model.blocks=1"}), data);
    fit_normalisation(model_, load_trajectories(model_, data));
    model_.weights = make_initial_values(Network(model_.get_network_config()).parameters(), 1);
  }

  std::vector<RunErrors> evaluate(const EvaluationOptions& options, const Callbacks& callbacks = {}) {
    CpuBackend cpu(1);
    return evaluate_model(cpu, model_, DataSet(directory_ / "waves.h5"), options, callbacks);
  }

  TemporaryDirectory directory_;
  Model model_;
};

TEST_F(MetricSetEvaluation, AveragesTheMetricsOfEachKind) {
  std::array<double, 2> predicted{};
  EvaluationOptions options{{make_pressure_probe_set(MetricKind::objective),
                             make_pressure_probe_set(MetricKind::magnitude),
                             make_pressure_probe_set(MetricKind::ground_truth_only)}};
  options.on_frame = [&](size_t /*run_index*/, size_t frame_index, double /*time*/, const FieldView& rollout,
                         const FieldView& /*ground_truth*/) {
    predicted.at(frame_index) = rollout.values[find_first_channel(model_.fields, Role::pressure)];
  };
  const EvaluationSummary summary = summarise_evaluation(model_, options.metric_sets, evaluate(options));

  // The pressure is sin(6x - t), and the first cell's centre is at x = 1/16. It is negative in the second frame.
  const std::array solver{std::sin(0.375 - 0.25), std::sin(0.375 - 0.5)};
  const MetricErrors objective = summary.errors.get_metric({0, 0}).value_or(MetricErrors{});
  EXPECT_NEAR(objective.solver, (solver[0] + solver[1]) / 2, 1e-6);
  EXPECT_NEAR(objective.predicted, (predicted[0] + predicted[1]) / 2, 1e-6);
  EXPECT_NEAR(objective.error, (std::abs(predicted[0] - solver[0]) + std::abs(predicted[1] - solver[1])) / 2, 1e-6);
  EXPECT_EQ(summary.list_compared_metrics(MetricKind::objective).size(), 1);

  const MetricErrors magnitude = summary.errors.get_metric({1, 0}).value_or(MetricErrors{});
  EXPECT_NEAR(magnitude.solver, solver[0], 1e-6);
  EXPECT_NEAR(magnitude.relative_error, std::abs(predicted[0] / solver[0] - 1), 1e-5);
  EXPECT_FALSE(summary.steps.at(1).errors.has_metrics(1));

  EXPECT_FALSE(summary.errors.has_metrics(2));
  const FrameErrorSummary& last_frame = summary.runs.at(0).frames.at(1);
  EXPECT_NEAR(last_frame.ground_truth_measurements.at(2).value_or(Measurement{}).values.at(0), solver[1], 1e-6);
}

TEST_F(MetricSetEvaluation, CanBeCancelled) {
  EXPECT_THROW(evaluate({}, {.is_cancelled = [] { return true; }}), Cancelled);
}

TEST_F(MetricSetEvaluation, RegistryHasNoSetsWithoutAVolumeFraction) { EXPECT_TRUE(make_metric_sets(model_).empty()); }

TEST(ObjectiveMetrics, RejectDuplicateNames) {
  const std::shared_ptr<const MetricSet> set = make_pressure_probe_set(MetricKind::objective);
  EXPECT_EQ(capture_error_message([&] { const ObjectiveMetrics metrics({set, set}); }),
            "duplicate metric name pressure");
}

}  // namespace
}  // namespace gnnengine::test
