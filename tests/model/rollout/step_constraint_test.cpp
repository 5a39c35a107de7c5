#include <gmock/gmock.h>

#include "core/cpu/cpu_backend.hpp"
#include "model/rollout/predictor.hpp"
#include "model/rollout/time_step.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

namespace {

using testing::HasSubstr;

/// Returns the range of the unconstrained entries of `channel` over three steps with random weights.
Interval predict_channel_range(const std::vector<std::string>& settings, int channel) {
  CoarseProblem problem(settings);
  problem.model.weights = make_initial_values(Network(problem.model.get_network_config()).parameters(), 1);
  const auto simulation_case = problem.trajectories.get_case(0);
  CpuBackend cpu(1);
  Interval range;
  Predictor(cpu, problem.model)
      .roll_out({simulation_case.get(), 1}, 3, [&](size_t /*case_index*/, int step, std::span<const float> state) {
        for (size_t entry = channel; step > 0 && entry < state.size(); entry += count_channels(problem.model.fields)) {
          if (kernels::is_unconstrained(simulation_case->dirichlet_values[entry])) range.extend(state[entry]);
        }
      });
  return range;
}

TEST(FieldBounds, ClampOnlyTheNamedField) {
  const std::vector<std::string> settings{"model.min_values.p=0.125", "model.max_values.p=0.25"};
  constexpr int kPressureChannel = 2;
  const Interval unbounded = predict_channel_range({}, kPressureChannel);
  ASSERT_TRUE(unbounded.min_value < 0.125 && unbounded.max_value > 0.25);
  EXPECT_EQ(predict_channel_range(settings, kPressureChannel), (Interval{0.125, 0.25}));
  EXPECT_GT(predict_channel_range(settings, 0).max_value, 0.25);
}

TEST(FieldBounds, AreRelativeToTheFieldOffsetAndIntersectThePhaseBounds) {
  CoarseProblem problem({"model.min_values={p=1000, f=-1}", "model.max_values.f=0.5"});
  problem.model.fields[1].offsets = {1002};
  const std::vector<kernels::Channel> channels = make_channels(problem.model);
  EXPECT_EQ(channels[2].min_value, -2);
  EXPECT_EQ(channels[2].max_value, INFINITY);
  EXPECT_EQ(channels[3].min_value, 0);
  EXPECT_EQ(channels[3].max_value, 0.5);
}

TEST(FieldSettings, RoundTripAndRejectUnknownFieldsAndEmptyRanges) {
  const Config config = parse_config(to_toml(parse_config(R"(model.min_values."alpha.water" = 0.5)")));
  EXPECT_THAT(config.bounds.min_values, testing::ElementsAre(testing::Pair("alpha.water", 0.5)));
  for (const std::string key : {"model.min_values", "model.max_values", "training.loss_weights"})
    EXPECT_THAT(capture_error_message([&] { CoarseProblem({key + ".k=1"}); }), HasSubstr(key + " names 'k'"));
  EXPECT_THAT(capture_error_message([] { make_channels(CoarseProblem({"model.min_values.f=2"}).model); }),
              HasSubstr("no range for field 'f'"));
}

TEST(FieldSettings, LossWeightReplacesThatOfTheRole) {
  const CoarseProblem problem(
      {"training.loss_weights.p=3", "training.pressure_weight=2", "training.velocity_weight=5"});
  const std::vector<float> weights = compute_loss_weights(problem.model, *problem.trajectories.get_case(0));
  EXPECT_THAT(std::span(weights).last(4), testing::ElementsAre(5, 5, 3, 1));
}

/// Asks for the derivative of the predicted state, in place of a loss.
class StateJacobianProduct final : public LossFunction {
 public:
  void record(StepContext& step) const override { step.tape.backward({&step.predicted, 1}, {&step.target_state, 1}); }
};

TEST(TimeStep, HasATrueDerivativeOnlyWithoutBounds) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "waves.h5", 2, {{0, 1, 2}});
  const DataSet data(directory / "waves.h5");
  const auto record_product = [&](const std::vector<std::string>& settings) {
    Model model = create_model(load_config({}, settings), data);
    const TrajectoryCache trajectories = load_trajectories(model, data);
    fit_normalisation(model, trajectories);
    CpuBackend cpu(1);
    const Network network(model.get_network_config());
    Parameters parameters(cpu, network.parameters(), make_initial_values(network.parameters(), 1));
    const DeviceCase simulation_case(cpu, model, *trajectories.get_case(0));
    const Batch batch(cpu, model, {&simulation_case, 1});
    return capture_error_message([&] {
      TrainingStep(parameters, nullptr, [&](Tape& tape, Loss& loss) {
        record_training_steps(tape, model, network, batch, loss, StateJacobianProduct());
      });
    });
  };
  EXPECT_THAT(record_product({"model.blocks=1", "model.min_values.p=0"}), HasSubstr("true derivative"));
  EXPECT_EQ(record_product({"model.blocks=1"}), "");
}

}  // namespace

}  // namespace gnnengine::test
