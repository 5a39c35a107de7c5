#include "core/cpu/cpu_backend.hpp"
#include "model/design/optimiser.hpp"
#include "model/design/sweep.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// Measures (w - 1.1)^2 and the cell count. States are invalid for w > 1.4.
class WidthErrorMeasurer final : public Measurer {
 public:
  WidthErrorMeasurer(const Model& /*model*/, const Design& design, const ModelMesh& /*mesh*/)
      : width_(design.at("w")) {}

  Measurement measure(const FieldView& state) const override {
    return {{std::pow(width_ - 1.1, 2), static_cast<double>(state.mesh.size())}};
  }
  bool is_valid(const FieldView& /*state*/) const override { return width_ <= 1.4; }

 private:
  double width_;
};

class DesignStudy : public testing::Test {
 protected:
  DesignStudy() : model_(CoarseProblem({"model.width=8", "model.blocks=1"}).model) {
    model_.weights = make_initial_values(Network(model_.get_network_config()).parameters(), 1);
  }

  Study make_study(Callbacks callbacks = {}) const {
    const MetricSetInfo info{.name = "test",
                             .metrics = {{"width_error", "width error"}, {"cell_count", "cell count"}},
                             .validity_limit = {"channel", "is too wide"}};
    return {model_,
            ObjectiveMetrics({make_metric_set<WidthErrorMeasurer>(info)}),
            {.table_path = (directory_ / "table.csv").string(),
             .time = model_.time_step,
             .predictor = {.open_backend = [] { return std::make_unique<CpuBackend>(1); }, .thread_count = 1}},
            std::move(callbacks)};
  }

  DesignSpace make_width_space(Interval widths) const {
    return {
        model_.config,
        {{"p1", {0.1, 0.1}}, {"p2", {-0.1, -0.1}}, {"w", widths}, {"weight_upper", {1, 1}}, {"weight_lower", {1, 1}}}};
  }

  TemporaryDirectory directory_;
  Model model_;
};

TEST_F(DesignStudy, OptimisesATestDefinedMetricUnderAConstraint) {
  Study study = make_study();
  OptimisationProblem problem(model_, study.get_metrics(), {Objective::Goal::minimise, "width_error"}, {{"w", "1"}});
  const OptimisationResult result =
      optimise_design(study, make_width_space({0.6, 1.3}), problem, {.max_evaluation_count = 15});
  const double width = result.best.design.values.at("w");
  EXPECT_THAT(width, testing::AllOf(testing::Gt(0.995), testing::Le(1)));
  EXPECT_THAT(result.best.metrics, testing::ElementsAre(std::pow(width - 1.1, 2), testing::Gt(0)));
  EXPECT_THAT(read_file_contents(directory_ / "table.csv"),
              testing::HasSubstr(",time,width_error,cell_count,warning\n"));
}

TEST_F(DesignStudy, SweepOmitsTheMetricsOfAnInvalidDesign) {
  Study study = make_study();
  const SweepResult sweep = run_sweep(study, make_design_grid(make_width_space({0.5, 1.5}), 3));
  EXPECT_TRUE(sweep.has_invalid_design);
  const MetricExtremes extremes = sweep.extremes.at(0).value_or(MetricExtremes{});
  EXPECT_EQ(extremes.lowest.design.name, "design-2");
  EXPECT_EQ(extremes.highest.design.name, "design-1");
  EXPECT_THAT(sweep.designs.get_results().at(2).metrics, testing::ElementsAre(testing::IsNan(), testing::IsNan()));
  EXPECT_THAT(study.get_notes(), testing::Contains(testing::HasSubstr("design-3: the channel is too wide at t = ")));
}

TEST_F(DesignStudy, CancellationKeepsTheCompletedRows) {
  size_t completed_count = 0;
  Study study = make_study({.report_progress = [&](size_t done_count, size_t /*total_count*/,
                                                   std::string_view /*unit*/) { completed_count = done_count; },
                            .is_cancelled = [&] { return completed_count >= 2; }});
  try {
    run_sweep(study, make_latin_hypercube(make_width_space({0.6, 1.3}), 5, 0));
    FAIL() << "run_sweep was not cancelled";
  } catch (const StudyCancelled& error) {
    EXPECT_EQ(error.row_count, 2);
  }
  EXPECT_EQ(std::ranges::count(read_file_contents(directory_ / "table.csv"), '\n'), 3);
}

}  // namespace
}  // namespace gnnengine::test
