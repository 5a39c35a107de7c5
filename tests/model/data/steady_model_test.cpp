// Steady models, their confidence score, and the cases that a design study derives from one run.
#include "model/data/case_descriptors.hpp"
#include "model/data/confidence.hpp"
#include "model/design/case_family.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(SteadyModel, DefaultsToAttentionWithOctavesThatResolveTheCells) {
  const auto create_config = [](int x_count) {
    return ChannelProblem({"model.task=steady"}, {}, make_channel_mesh(x_count, x_count / 2)).model.config;
  };
  const Config config = create_config(8);
  EXPECT_EQ(config.network.block, "attention");
  EXPECT_EQ(config.training.loss, LossKind::relative_l2);
  EXPECT_EQ(config.network.fourier_octave_count, 4);
  EXPECT_EQ(create_config(32).network.fourier_octave_count, 6);
}

TEST(SteadyModel, PredictionIgnoresTheValuesOfThePredictedFields) {
  ChannelProblem problem({"model.task=steady"}, add_channel_pressure);
  problem.model.weights = make_random_weights(problem.model);
  const auto predict_state = [&](double speed, double time) {
    Frame frame = make_channel_frame(problem.mesh, speed, time);
    add_channel_pressure(frame);
    return compute_rollout_states(problem.model, make_case_from_frame(problem.model, frame, {}), 1)[1];
  };
  EXPECT_EQ(predict_state(1, 0), predict_state(1, 0.4));
  EXPECT_NE(predict_state(1, 0), predict_state(2, 0));
}

TEST(SteadyModel, PredictionIsIndependentOfTheOtherCasesInItsBatch) {
  ChannelProblem problem({"model.task=steady"}, add_channel_pressure);
  Model& model = problem.model;
  model.weights = make_random_weights(model);
  std::vector<SimulationCase> cases;
  for (const int x_count : {16, 36, 12})
    cases.push_back(
        make_case_from_frame(model, make_channel_frame(make_channel_mesh(x_count, 16), x_count / 16.0, 0), {}));
  CpuBackend cpu(2);
  int compared_count = 0;
  Predictor(cpu, model).roll_out(cases, 1, [&](size_t index, int step, std::span<const float> state) {
    EXPECT_THAT(state, testing::ElementsAreArray(compute_rollout_states(model, cases[index], 1)[step]));
    compared_count += step;
  });
  EXPECT_EQ(compared_count, 3);
}

TEST(SteadyModel, RefusesSettingsOfTimeStepping) {
  for (const std::string setting : {"model.clock=true", "training.unroll=2", "training.noise=0.1"}) {
    EXPECT_THAT(capture_error_message([&] { ChannelProblem({"model.task=steady", setting}); }),
                HasSubstr("needs a transient model.task"));
  }
}

TEST(Confidence, FallsWithDistanceAndFasterOutsideTheTrainingRange) {
  ChannelProblem problem({"model.task=steady"});
  Model& model = problem.model;
  const auto estimate_at = [&](double speed) {
    return estimate_confidence(model, make_case_from_frame(model, make_channel_frame(problem.mesh, speed, 0), {}));
  };
  EXPECT_FALSE(estimate_at(1).has_value());
  model.cases = fit_training_cases(model, problem.trajectories);
  EXPECT_THAT(estimate_at(1).value_or(Confidence{}).list_values(),
              testing::ElementsAre(testing::Pair("distance", testing::DoubleNear(0.5, 1e-5))));
  model.cases.error_scale =
      fit_error_scale(std::array{ValidationSample{1, 0.01}, ValidationSample{3, 0.2}, ValidationSample{1, NAN}});
  EXPECT_NEAR(model.cases.error_scale, 0.02, 1e-12);
  // The training speeds are 0.5 to 2.5, at a spacing of 0.5.
  EXPECT_NEAR(estimate_at(1.25).value_or(Confidence{}).expected_error, 0.02 * (1 + 0.25) / 2, 1e-5);
  EXPECT_NEAR(estimate_at(3.5).value_or(Confidence{}).expected_error, 0.02 * (1 + 6.25) / 2 + 0.5, 1e-5);
}

TEST(CaseFamily, MakesAVaryingBoundaryValueAParameter) {
  ChannelProblem problem({"model.task=steady"});
  Model& model = problem.model;
  model.cases = fit_training_cases(model, problem.trajectories);
  const CaseFamily family(model, make_channel_frame(problem.mesh, 1, 0), {});
  EXPECT_THAT(family.get_nominal_design(),
              testing::ElementsAre(testing::Pair("inlet_U_x", testing::DoubleNear(1, 1e-6))));
  EXPECT_THAT(family.make_case({{"inlet_U_x", 2}}).initial,
              testing::Pointwise(testing::FloatNear(1e-6F),
                                 make_case_from_frame(model, make_channel_frame(problem.mesh, 2, 0), {}).initial));
}

}  // namespace
}  // namespace gnnengine::test
