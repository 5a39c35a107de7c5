#include "model/integrals/integral_metric_set.hpp"
#include "model/data/state_packing.hpp"
#include "tests/support/channel_support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

/// Measures the last frame of the run with the speed 2, whose 16 x 4 cells have the pressure 4 * (2 - x) + y.
std::map<std::string, double> measure_channel(std::vector<std::string> overrides,
                                              const FrameModifier& modify_frame = add_channel_pressure) {
  overrides.emplace_back("model.task=steady");
  const ChannelProblem problem(overrides, modify_frame);
  const auto metric_set = make_integral_metric_set(problem.model);
  const ModelMesh mesh = problem.trajectories.get_case(3)->mesh;
  const std::vector<float> state = problem.trajectories.read_states(3, 1);
  const Measurement measurement = metric_set->make_measurer(problem.model, {}, mesh)->measure(mesh.view(state));
  std::map<std::string, double> values;
  for (size_t index = 0; const MetricInfo& metric : metric_set->get_info().metrics)
    values[metric.name] = measurement.values.at(index++);
  return values;
}

TEST(Integrals, GivePressureDropFlowRateAndPressureLoadByDefault) {
  const std::map<std::string, double> values = measure_channel({});
  EXPECT_NEAR(values.at("pressure_drop"), 4 * (2 - 0.125), 1e-5);
  EXPECT_NEAR(values.at("flow_rate"), 2, 1e-5);
  EXPECT_NEAR(values.at("pressure_force_x"), 0, 1e-5);
  EXPECT_NEAR(values.at("pressure_force_y"), -2 * (4 + 0.125), 1e-5);
  // The integral of -x * p, by the midpoint rule.
  EXPECT_NEAR(values.at("pressure_moment_z"), -(16.0 / 3 + 0.25 + 4 * 2 * 0.125 * 0.125 / 12), 1e-5);
  EXPECT_FALSE(values.contains("force_x"));
}

TEST(Integrals, IncludeFrictionRelativeToTheWallVelocity) {
  const auto values = measure_channel({"metrics.viscosity=0.01"}, [](Frame& frame) {
    add_channel_pressure(frame);
    Patch& wall = frame.patches[2];
    wall.conditions[0].type = ConditionType::dirichlet;
    for (size_t face = 0; face < wall.faces.size(); ++face)
      wall.conditions[0].values.insert(wall.conditions[0].values.end(), {0.5, 0});
  });
  EXPECT_NEAR(values.at("force_x"), 0.01 * (2 - 0.5) / 0.125 * 2, 1e-6);
  EXPECT_NEAR(values.at("force_y"), values.at("pressure_force_y"), 1e-6);
}

TEST(Integrals, FollowTheConfiguredWallsCentreProbesAndFormulas) {
  const auto values = measure_channel({R"(metrics.walls=["bottom", "top"])", "metrics.moment_centre=[1, 0]",
                                       "metrics.probes.a=[0.55, 0.6]", "metrics.probes.outside=[5, 0]",
                                       R"(metrics.formulas.power="pressure_drop * flow_rate")"});
  EXPECT_NEAR(values.at("top_pressure_force_y"), 2 * (4 + 0.875), 1e-5);
  EXPECT_NEAR(values.at("pressure_force_y"), 2 * 0.75, 1e-5);
  EXPECT_NEAR(values.at("pressure_moment_z"), 0, 1e-5);
  EXPECT_NEAR(values.at("a_p"), 4 * (2 - 0.5625) + 0.625, 1e-5);
  EXPECT_NEAR(values.at("a_U_x"), 2, 1e-5);
  EXPECT_TRUE(std::isnan(values.at("outside_p")));
  EXPECT_NEAR(values.at("power"), 15, 1e-4);
}

TEST(Integrals, RefuseInvalidSettings) {
  const auto capture_error = [](const std::string& setting) {
    return capture_error_message([&] { measure_channel({setting}); });
  };
  EXPECT_THAT(capture_error("metrics.walls=wing"), HasSubstr("'wing', but the boundaries are"));
  EXPECT_THAT(capture_error("metrics.probes.a=[1]"), HasSubstr("must have 2 coordinates"));
  EXPECT_THAT(capture_error(R"(metrics.formulas.a="lift")"), HasSubstr("lift"));
  EXPECT_THAT(capture_error(R"(metrics.formulas.flow_rate="1")"), HasSubstr("must be a new one"));
}

}  // namespace
}  // namespace gnnengine::test
