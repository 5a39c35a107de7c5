// Tests the gradients, the Dirichlet conditions and the divergence handling of a time step.
#include <cmath>
#include <numeric>

#include "bench/verify/compare.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/model_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// At the initial scale, the gradients of the deepest layers are below the rounding error of the loss.
NamedArrays make_amplified_weights(const Model& model) {
  NamedArrays weights = make_random_weights(model);
  for (auto& [name, array] : weights) {
    if (array.rows == 0 || name.starts_with("decoder")) continue;
    for (float& value : array.values) value *= 2;
  }
  return weights;
}

/// Compares each parameter's gradient with a central difference along a random direction.
void expect_gradients_match_finite_differences(const Model& model, const TrajectoryCache& trajectories) {
  constexpr float kStep = 1e-3F;
  const size_t term_count = model.config.training.unroll_step_count;
  GradientProbe probe(model, trajectories);
  const double loss = probe.compute_loss_sum(model.weights, 0, term_count);
  uint64_t key = 0;
  for (const auto& [name, gradient] : probe.parameters.gradients()) {
    const std::vector<float>& values = gradient.values;
    const std::vector<float> direction = verify::make_normal_samples(values.size(), ++key);
    const auto compute_loss = [&, &parameter_name = name](float distance) {
      NamedArrays weights = model.weights;
      std::vector<float>& entries = weights.at(parameter_name).values;
      for (size_t index = 0; index < entries.size(); ++index) entries[index] += distance * direction[index];
      return probe.compute_loss_sum(weights, 0, term_count);
    };
    const double derivative = std::inner_product(values.begin(), values.end(), direction.begin(), 0.0);
    const double norm = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
    // The second term is the fp32 rounding of the loss, which must not hide a missing gradient.
    const double tolerance = 0.02 * norm + 6e-5 * loss;
    EXPECT_LT(tolerance, 0.25 * norm) << name;
    EXPECT_NEAR((compute_loss(kStep) - compute_loss(-kStep)) / (2 * kStep), derivative, tolerance) << name;
  }
}

TEST(UnrolledSteps, GradientsMatchFiniteDifferencesIn2dAnd3d) {
  for (const int dimensions : {2, 3}) {
    const TemporaryDirectory directory;
    write_wave_data_set(directory / "d.h5", dimensions, {{0, 0.1, 0.2, 0.3}});
    const DataSet data(directory / "d.h5");
    Model model = create_model(
        load_config({}, {"model.width=8", "model.blocks=2", "model.coarse_widths=[12]", "model.coarse_blocks=[1]",
                         "model.clock=true", "model.forget_gate=true", "model.activation=silu", "training.unroll=3",
                         "training.noise=0", dimensions == 2 ? "model.block=edges" : "model.block=axes"}),
        data);
    const TrajectoryCache trajectories = load_trajectories(model, data);
    fit_normalisation(model, trajectories);
    model.weights = make_amplified_weights(model);
    expect_gradients_match_finite_differences(model, trajectories);
  }
}

TEST(AttentionBlocks, GradientsMatchFiniteDifferencesAloneAndOnCoarsestLevel) {
  const std::vector<std::vector<std::string>> variants{
      {"model.block=attention", "model.blocks=2", "model.fourier_octaves=2"},
      {"model.block=axes", "model.blocks=0", "model.coarse_widths=[8]", "model.coarse_blocks=[0]",
       "model.attention_blocks=1"}};
  for (std::vector<std::string> overrides : variants) {
    overrides.insert(overrides.end(), {"model.width=8", "model.slices=3", "model.activation=silu", "training.noise=0",
                                       "training.volume_fraction_weight=1e-6"});
    ChannelProblem problem(overrides, add_channel_pressure);
    problem.model.weights = make_amplified_weights(problem.model);
    // Slices that differ give the query a gradient above the rounding error.
    for (auto& [name, array] : problem.model.weights) {
      for (float& value : array.values) value *= name.ends_with("assignment") || name.ends_with("attended") ? 3 : 1;
    }
    expect_gradients_match_finite_differences(problem.model, problem.trajectories);
  }
}

TEST(RelativeL2Loss, GradientsMatchFiniteDifferences) {
  ChannelProblem problem({"model.task=steady", "training.loss=relative_l2", "model.width=8", "model.blocks=0",
                          "model.activation=silu", "training.noise=0", "training.volume_fraction_weight=1e-6"},
                         add_channel_pressure);
  problem.model.weights = make_amplified_weights(problem.model);
  expect_gradients_match_finite_differences(problem.model, problem.trajectories);
}

TEST(RelativeL2Loss, IsTheMeanOverFieldsOfTheRelativeError) {
  ChannelProblem problem({"model.task=steady"}, add_channel_pressure);
  Model& model = problem.model;
  model.weights = make_random_weights(model);
  const std::vector<float> predicted = compute_rollout_states(model, *problem.trajectories.get_case(0), 1)[1];
  const std::vector<float> target = problem.trajectories.read_states(0, 1);
  const std::vector<size_t> field_indices = map_channels_to_fields(model.fields);
  std::array<double, 3> errors{};
  std::array<double, 3> norms{};
  for (size_t entry = 0; entry < predicted.size(); ++entry) {
    const size_t channel = entry % field_indices.size();
    const size_t field = field_indices[channel];
    if (field >= errors.size()) continue;
    errors[field] += std::pow(predicted[entry] - target[entry], 2);
    norms[field] += std::pow(target[entry] + model.fields[field].get_offset(static_cast<int>(channel == 1)), 2);
  }
  double expected = 0;
  for (size_t field = 0; field < errors.size(); ++field) expected += std::sqrt(errors[field] / norms[field]) / 3;
  EXPECT_NEAR(GradientProbe(model, problem.trajectories).compute_loss_sum(model.weights, 0, 1) / expected, 1, 1e-4);
}

TEST(WallEdges, GradientsMatchFiniteDifferences) {
  // At the bounds of the volume fraction, the backward pass is not the derivative. So that field has no weight here.
  CoarseProblem problem({"model.wall_edges=true", "model.width=8", "model.blocks=0", "model.coarse_widths=[12]",
                         "model.coarse_blocks=[0]", "model.wall_points=4", "model.activation=silu", "training.noise=0",
                         "training.volume_fraction_weight=1e-6"});
  NamedArrays& weights = problem.model.weights = make_amplified_weights(problem.model);
  // The path through the senders must outweigh the residual paths in the gradient of the node encoder.
  for (const char* name : {"wall.edge.first.sender", "wall.edge.norm.gain", "wall.node.norm.gain", "merge.first.parent",
                           "merge.norm.gain"}) {
    for (float& value : weights.at(name).values) value *= 2;
  }
  expect_gradients_match_finite_differences(problem.model, problem.trajectories);
}

TEST(HoldWalls, AppliesDirichletConditionOnlyToWallVelocity) {
  for (const bool enabled : {true, false}) {
    CoarseProblem problem({fmt::format("model.hold_walls={}", enabled)});
    problem.model.weights = make_random_weights(problem.model);
    const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
    const SimulationCase simulation_case = make_case_from_frame(problem.model, data.read_frame(data.runs()[0], 2), {});
    const std::vector<float> state = compute_rollout_states(problem.model, simulation_case, 2)[2];
    ASSERT_THAT(simulation_case.mesh.markers, testing::Contains(Marker::wall));
    for (size_t node = 0; node < simulation_case.mesh.size(); ++node) {
      const Marker marker = simulation_case.mesh.markers[node];
      for (size_t channel = 0; channel < 3; ++channel) {
        const size_t entry = 4 * node + channel;
        const bool is_dirichlet = channel < 2 && (marker == Marker::inlet || (enabled && marker == Marker::wall));
        ASSERT_TRUE(std::isfinite(state[entry]));
        ASSERT_EQ(state[entry] == simulation_case.initial[entry], is_dirichlet)
            << "node " << node << ", channel " << channel;
        ASSERT_EQ(simulation_case.prescribed[entry] != 0, is_dirichlet) << "node " << node << ", channel " << channel;
      }
    }
  }
}

TEST(TrainingRollout, ResetsOnlyDivergedValuesToTargetState) {
  constexpr size_t kPressureChannel = 2;
  CoarseProblem problem({"training.rollout_share=0.5", "training.noise=0"});
  NamedArrays weights = problem.model.weights = make_random_weights(problem.model);
  GradientProbe probe(problem.model, problem.trajectories);
  probe.compute_loss_sum(weights, 0, 1);
  std::vector<float> expected = probe.final_state;
  const std::vector<float> target = problem.trajectories.read_states(0, 1);
  for (size_t entry = kPressureChannel; entry < target.size(); entry += 4) {
    ASSERT_NE(expected[entry], target[entry]);
    expected[entry] = target[entry];
  }
  for (const float bias : {1e6F, -1e6F, INFINITY, NAN}) {
    weights.at("decoder.third.bias").values[kPressureChannel] = bias;
    probe.compute_loss_sum(weights, 0, 1);
    EXPECT_EQ(probe.final_state, expected) << "bias " << bias;
  }
}

}  // namespace
}  // namespace gnnengine::test
