// Tests the input noise and the loss weights of a training batch.
#include "model/data/batch.hpp"
#include <cmath>

#include "core/cpu/cpu_backend.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

TEST(LossWeights, ScaleWithFluidVolumeAndFieldWeightAndMaskInlet) {
  const CoarseProblem problem({"training.area_weight=1", "training.pressure_weight=0.25"});
  const ModelMesh& mesh = problem.trajectories.runs[0].simulation_case->mesh;
  const std::vector<float> weights = compute_loss_weights(problem.model, *problem.trajectories.runs[0].simulation_case);
  const auto compute_weight_per_volume = [&](size_t cell) {
    return weights[4 * cell + 2] / (mesh.fluid[cell] * mesh.domain.volume(mesh.cells[cell]));
  };
  for (size_t cell = 0; cell < mesh.cells.size(); ++cell) {
    ASSERT_NEAR(compute_weight_per_volume(cell) / compute_weight_per_volume(0), 1, 1e-5);
    ASSERT_FLOAT_EQ(weights[4 * cell], mesh.markers[cell] == Marker::inlet ? 0 : 4 * weights[4 * cell + 2]);
  }
}

TEST(LossWeights, StateAndOutputFieldsUseOtherWeight) {
  CoarseProblem problem;
  Model& model = problem.model;
  model.config = load_nozzle_config({"training.other_weight=3", "training.velocity_weight=2"});
  model.fields[1].role = Role::state;
  model.fields[2].role = Role::output;
  const SimulationCase& simulation_case = *problem.trajectories.runs[0].simulation_case;
  const std::vector<float> weights = compute_loss_weights(model, simulation_case);
  ASSERT_NE(simulation_case.mesh.markers.back(), Marker::inlet);
  EXPECT_THAT(std::vector(weights.end() - 4, weights.end()), testing::ElementsAre(2, 2, 3, 3));
}

TEST(Batch, AddsIndependentNoiseExceptAtInlet) {
  const CoarseProblem problem({"training.noise=0.1"});
  const Trajectory& run = problem.trajectories.runs[0];
  const Normalisation& normalisation = problem.model.normalisation;
  CpuBackend cpu(1);
  const DeviceCase simulation_case(cpu, problem.model, *run.simulation_case);
  const std::vector<float> start = problem.trajectories.read_states(0, 1);
  Batch batch(cpu, problem.model, simulation_case, {&simulation_case.graph().schema().sizes, 1}, 2);
  const auto make_entry = [&](uint64_t key) {
    kernels::BatchItem item = simulation_case.make_item(start.data(), 0);
    item.target_states = item.state;
    item.noise_key = key;
    return Batch::Entry{&simulation_case, item};
  };
  batch.select(std::array{make_entry(1), make_entry(2)});
  batch.collate();
  const float* state = batch.state().row(0);
  const size_t size = run.state_size;
  double squared_noise_sum = 0;
  double unconstrained_count = 0;
  for (size_t index = 0; index < size; ++index) {
    const size_t channel = index % 4;
    const bool is_dirichlet = run.simulation_case->mesh.markers[index / 4] == Marker::inlet && channel != 2;
    ASSERT_EQ(state[index] == state[size + index], is_dirichlet);
    if (is_dirichlet) continue;
    squared_noise_sum += std::pow((state[index] - start[index]) / normalisation.state.stds[channel], 2);
    ++unconstrained_count;
  }
  EXPECT_LT(unconstrained_count, size);
  EXPECT_NEAR(std::sqrt(squared_noise_sum / unconstrained_count), 0.1, 0.015);
}

}  // namespace
}  // namespace gnnengine::test
