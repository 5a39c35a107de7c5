// Tests liquid conservation, the interface density and the total interface loss.
#include <numeric>
#include "io/dataset/data_set_writer.hpp"
#include "model/rollout/time_step.hpp"
#include "model/two_phase/constraints.hpp"
#include "model/two_phase/interface_density.hpp"
#include "model/two_phase/spray_metrics.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/model_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

class LiquidConservation : public testing::Test {
 protected:
  void SetUp() override {
    model.weights = make_random_weights(model);
    for (const char* name : {"decoder.third.weight", "decoder.third.bias"}) {
      for (float& value : model.weights.at(name).values) value /= 20;
    }
  }

  double compute_volume(const SimulationCase& simulation_case, std::span<const float> state) const {
    return compute_liquid_volume(simulation_case.mesh.view(state), model.fields);
  }

  /// Returns a case with volume fraction 0.5 and x velocity `speed` in every cell.
  SimulationCase make_half_filled_case(float speed) const {
    SimulationCase simulation_case = *problem.trajectories.runs[0].simulation_case;
    for (size_t first = 0; first < simulation_case.initial.size(); first += 4) {
      simulation_case.initial[first] = speed;
      simulation_case.initial[first + 3] = 0.5;
    }
    return simulation_case;
  }

  CoarseProblem problem{{"model.conserve_liquid=true", "training.noise=0"}};
  Model& model = problem.model;
};

TEST_F(LiquidConservation, VolumeIncreasesByInflowWithoutOutflow) {
  const SimulationCase simulation_case = make_half_filled_case(-5);
  const auto states = compute_rollout_states(model, simulation_case, 5);
  for (size_t step = 1; step < states.size(); ++step) {
    EXPECT_NEAR(compute_volume(simulation_case, states[step]) - compute_volume(simulation_case, states[step - 1]),
                0.016, 1e-4);
  }
}

TEST_F(LiquidConservation, OutflowEqualsOutletFluxTimesGain) {
  const SimulationCase simulation_case = make_half_filled_case(2);
  std::ranges::fill(model.weights.at("decoder.third.weight").values, 0);
  model.weights.at("decoder.third.bias").values.back() = 0.25;
  const auto states = compute_rollout_states(model, simulation_case, 1);
  EXPECT_NEAR(compute_volume(simulation_case, states[1]) - compute_volume(simulation_case, states[0]),
              0.016 - 1.25 * 0.5 * 3 * 2 * 0.1, 1e-4);
}

TEST_F(LiquidConservation, GainGradientMatchesFiniteDifferenceOfVolumeLoss) {
  std::ranges::copy(make_half_filled_case(2).initial, problem.trajectories.runs[0].states.begin());
  GradientProbe probe(model, problem.trajectories);
  probe.compute_loss_sum(model.weights, 1, 2);
  const float gradient = probe.parameters.gradients().at("decoder.third.bias").values.back();
  const auto compute_loss = [&](float shift) {
    NamedArrays weights = model.weights;
    weights.at("decoder.third.bias").values.back() += shift;
    return kVolumeLossWeight * probe.compute_loss_sum(weights, 1, 2);
  };
  EXPECT_NEAR((compute_loss(0.1F) - compute_loss(-0.1F)) / 0.2 / gradient, 1, 1e-3);
}

TEST(TotalInterface, LossIsSquaredRelativeErrorWithCorrectGradient) {
  CoarseProblem problem({"model.interface_density=true", "training.total_interface_weight=3", "training.noise=0"});
  Model& model = problem.model;
  model.weights = make_random_weights(model);
  // Keep the output far above zero, so that clamping does not affect the gradient.
  model.weights.at("decoder.third.bias").values.back() = 10;
  const SimulationCase& simulation_case = *problem.trajectories.runs[0].simulation_case;
  const auto compute_interface_area = [&](std::span<const float> state) {
    double sum = 0;
    for (size_t node = 0; node < simulation_case.mesh.size(); ++node)
      sum += simulation_case.mesh.fluid_volume(node) * state[5 * node + 4];
    return sum;
  };
  GradientProbe probe(model, problem.trajectories);
  const double error = compute_interface_area(compute_rollout_states(model, simulation_case, 1)[1]) /
                           compute_interface_area(problem.trajectories.read_states(0, 1)) -
                       1;
  EXPECT_NEAR(probe.compute_loss_sum(model.weights, 1, 2) / (error * error), 1, 1e-2);
  const float gradient = probe.parameters.gradients().at("decoder.third.bias").values.back();
  const auto compute_loss = [&](float shift) {
    NamedArrays weights = model.weights;
    weights.at("decoder.third.bias").values.back() += shift;
    return probe.compute_loss_sum(weights, 0, 1) + 3 * probe.compute_loss_sum(weights, 1, 2);
  };
  EXPECT_NEAR((compute_loss(0.5F) - compute_loss(-0.5F)) / gradient, 1, 1e-3);
}

TEST_F(LiquidConservation, MissingInletIsAnError) {
  const DataSet marked(get_source_path("tests/data/data-set-v1.h5"));
  const TemporaryDirectory directory;
  {
    DataSetWriter writer(directory / "d.h5");
    for (size_t index = 0; index < 3; ++index) {
      Frame frame = marked.read_frame(marked.runs()[0], index);
      std::erase_if(frame.fields, [](const Field& field) { return field.role == Role::marker; });
      writer.add(frame);
    }
    writer.end_run({"unmarked"});
  }
  const auto load_data = [&] { load_trajectories(model, DataSet(directory / "d.h5")); };
  EXPECT_EQ(capture_error_message(load_data), "");
  model.config.boundaries = kAllFarField;
  EXPECT_THAT(capture_error_message(load_data), HasSubstr("run unmarked: no cell is an inlet"));
  model.config.geometry.reset();
  EXPECT_THAT(capture_error_message(load_data), HasSubstr("finds no inlet or outlet"));
}

TEST(InterfaceDensity, IncludesFacesBetweenPureCellsAndExcludesWalls) {
  const Domain domain = make_unit_domain(2);
  const Cells cells = make_uniform_cells(domain, 3);
  std::vector<float> fluid;
  std::vector<float> liquid;
  for (const Cell cell : cells) {
    fluid.push_back(domain.centre(cell)[0] < 0.25 ? 0 : 1);
    liquid.push_back(fluid.back() == 0 ? NAN : domain.centre(cell)[0] < 0.5 ? 1.0F : 0.0F);
  }
  const std::vector<float> density = compute_interface_density(domain, cells, fluid, liquid);
  EXPECT_NEAR(std::reduce(density.begin(), density.end()) / 64, 1, 1e-6);
}

}  // namespace
}  // namespace gnnengine::test
