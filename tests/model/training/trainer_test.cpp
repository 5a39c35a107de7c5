#include "model/training/trainer.hpp"
#include <cmath>

#include "core/cpu/cpu_backend.hpp"
#include "core/optim/adam.hpp"
#include "model/evaluation/validation.hpp"
#include "model/rollout/predictor.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// RolloutErrors::loss of predicting each run's first frame at all later times.
double compute_no_change_loss(const Model& model, const TrajectoryCache& trajectories) {
  const std::vector<float>& stds = model.normalisation.change.stds;
  double error_sum = 0;
  double weight_sum = 0;
  for (const Trajectory& run : trajectories.runs) {
    const std::vector<float> weights = compute_loss_weights(model, *run.simulation_case);
    for (size_t entry = run.state_size; entry < run.states.size(); ++entry) {
      const size_t index = entry % run.state_size;
      const double error = (run.states[entry] - run.states[index]) / stds[index % stds.size()];
      error_sum += weights[index] * error * error;
      weight_sum += weights[index];
    }
  }
  return error_sum / weight_sum;
}

NamedArrays train_weights(const Model& model, const TrajectoryCache& trajectories, int step_count, uint64_t seed = 0) {
  CpuBackend cpu(1);
  Trainer trainer(cpu, model, trajectories, {seed});
  for (int step = 1; step <= step_count; ++step) trainer.step(static_cast<double>(step) / step_count);
  EXPECT_EQ(trainer.state().steps, step_count);
  return trainer.weights();
}

TEST(LearningRateSchedule, DecaysExponentially) {
  const LearningRateSchedule schedule = load_config({}, {"training.decay=exponential", "training.rate=1e-2",
                                                         "training.final_rate=1e-4", "training.warmup=0"})
                                            .training.learning_rate;
  EXPECT_DOUBLE_EQ(schedule.evaluate(0.5), 1e-3);
  EXPECT_DOUBLE_EQ(schedule.evaluate(1), 1e-4);
}

TEST(LearningRateSchedule, HasLinearWarmupAndCosineDecay) {
  const LearningRateSchedule schedule{.peak = 1, .final = 0.2, .warmup = 0.2};
  EXPECT_DOUBLE_EQ(schedule.evaluate(0.1), 0.5);
  EXPECT_DOUBLE_EQ(schedule.evaluate(0.2), 1);
  EXPECT_DOUBLE_EQ(schedule.evaluate(0.6), 0.6);
  EXPECT_DOUBLE_EQ(schedule.evaluate(1), 0.2);
}

TEST(Training, RolloutTrainingHalvesErrorOfNoChangeBaseline) {
  CoarseProblem problem(enable_all_parts({"training.rate=0.01", "training.rollouts=4"}));
  CpuBackend cpu(1);
  Trainer trainer(cpu, problem.model, problem.trajectories, {});
  constexpr int kStepCount = 250;
  for (int step = 1; step <= kStepCount; ++step) trainer.step(static_cast<double>(step) / kStepCount);
  problem.model.weights = trainer.weights();
  const RolloutErrors errors = compute_rollout_errors(cpu, problem.model, problem.trajectories);
  EXPECT_LT(errors.loss, 0.5 * compute_no_change_loss(problem.model, problem.trajectories));
  EXPECT_LT(errors.metric_error.value_or(1), 0.01);
}

TEST(Training, ConvergesOnFixedMeshWithConstantFeaturesIn2dAnd3d) {
  for (const int dimensions : {2, 3}) {
    const TemporaryDirectory directory;
    write_wave_data_set(directory / "d.h5", dimensions, {{0, 1, 2, 3, 4, 5, 6, 7, 8}});
    const DataSet data(directory / "d.h5");
    Model model = create_model(load_config({}, {"model.width=16", "model.blocks=2", "training.rate=0.01"}), data);
    const TrajectoryCache trajectories = load_trajectories(model, data);
    const ModelMesh& mesh = trajectories.runs[0].simulation_case->mesh;
    EXPECT_TRUE(model.mesh_template.base.empty());
    EXPECT_EQ(mesh.graph.senders, build_face_graph(mesh.domain, mesh.cells).senders);
    fit_normalisation(model, trajectories);
    model.weights = train_weights(model, trajectories, 400);
    CpuBackend cpu(1);
    const std::vector<OneStepError> errors = compute_one_step_errors(cpu, model, trajectories);
    EXPECT_LT(errors[0].model, 1e-4);
    EXPECT_LT(errors[1].model, 0.1 * errors[1].no_change);
  }
}

TEST(Training, IsDeterminedBySeed) {
  const CoarseProblem problem;
  const NamedArrays weights = train_weights(problem.model, problem.trajectories, 5, 1);
  EXPECT_TRUE(weights == train_weights(problem.model, problem.trajectories, 5, 1));
  EXPECT_FALSE(weights == train_weights(problem.model, problem.trajectories, 5, 2));
}

TEST(Rollout, PreservesInletValuesAndVolumeFractionBounds) {
  CoarseProblem problem;
  problem.model.weights = train_weights(problem.model, problem.trajectories, 20);
  const SimulationCase simulation_case = make_case_from_design(
      problem.model, {{"p1", 0.2}, {"p2", -0.06}, {"w", 0.7}, {"weight_upper", 1}, {"weight_lower", 2}});
  CpuBackend cpu(1);
  int inlet_state_count = 0;
  Predictor(cpu, problem.model)
      .roll_out({&simulation_case, 1}, 100, [&](size_t /*case_index*/, int /*step*/, std::span<const float> state) {
        for (size_t cell = 0; cell < simulation_case.mesh.cells.size(); ++cell) {
          const auto cell_state = state.subspan(4 * cell, 4);
          ASSERT_TRUE(cell_state[3] >= 0 && cell_state[3] <= 1 &&
                      std::isfinite(cell_state[0] + cell_state[1] + cell_state[2]));
          if (simulation_case.mesh.markers[cell] != Marker::inlet) continue;
          ASSERT_TRUE(cell_state[0] == 1 && cell_state[1] == 0 && cell_state[3] == 1);
          ++inlet_state_count;
        }
      });
  EXPECT_GE(inlet_state_count, 101);
}

}  // namespace
}  // namespace gnnengine::test
