#include <cmath>

#include "bench/verify/compare.hpp"
#include "bench/verify/workload.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/data/mesh_features.hpp"
#include "tests/support/model_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(TrainingStep, CheckpointsOnlyEnoughMlpsToMeetMemoryBudget) {
  CpuBackend cpu(2);
  bench::ModelWorkload workload(cpu, bench::make_synthetic_graph(bench::MeshKind::squares, 400, false), 32, 6);
  const auto compute_gradients = [&](size_t budget) {
    TrainingStep step(workload.network, workload.parameters, nullptr, workload.data, {.memory_budget = budget});
    step.run();
    return std::tuple(step.arena_bytes(), step.checkpointed_mlp_count(), workload.parameters.gradients());
  };
  const auto [unlimited_bytes, unlimited_checkpoint_count, expected] = compute_gradients(0);
  const auto [bytes, checkpoint_count, actual] = compute_gradients(unlimited_bytes * 3 / 4);
  EXPECT_EQ(unlimited_checkpoint_count, 0);
  EXPECT_THAT(checkpoint_count, testing::AllOf(testing::Gt(0), testing::Lt(10)));
  EXPECT_LE(bytes, unlimited_bytes * 3 / 4);
  EXPECT_TRUE(actual == expected);
  TrainingStep(workload.network, workload.parameters, nullptr, workload.data, {.checkpoint_all_mlps = true}).run();
  EXPECT_TRUE(workload.parameters.gradients() == expected);
  EXPECT_THAT(capture_error_message([&] { compute_gradients(1000); }), HasSubstr("lower training.batch"));
}

/// Matches a finite relative error that rounding cannot explain.
testing::Matcher<double> is_significant() { return testing::AllOf(testing::Gt(1e-4), testing::Lt(INFINITY)); }

TEST(Messages, UpdatesModeExcludesEdgeResidual) {
  for (const std::string messages : {"edges", "updates"}) {
    CoarseProblem problem({"model.blocks=1", "model.messages=" + messages});
    Model& model = problem.model;
    model.weights = make_random_weights(model);
    const auto measure_effect = [&](const char* parameter_name) {
      const SimulationCase& simulation_case = *problem.trajectories.runs[0].simulation_case;
      const std::vector<float> before = compute_rollout_states(model, simulation_case, 1)[1];
      for (float& value : model.weights.at(parameter_name).values) value += 1;
      return verify::relative_error(compute_rollout_states(model, simulation_case, 1)[1], before);
    };
    // The edge update now ignores the encoded edges, which can reach the nodes only through the residual.
    std::ranges::fill(model.weights.at("block0.edge.first.edge").values, 0);
    EXPECT_THAT(measure_effect("edge_encoder.norm.shift"), messages == "edges" ? is_significant() : testing::Eq(0.0));
    EXPECT_THAT(measure_effect("block0.edge.norm.shift"), is_significant());
  }
}

TEST(PositionInputs, DisablingMakesPredictionsTranslationInvariant) {
  for (const bool enabled : {true, false}) {
    CoarseProblem problem(
        {fmt::format("model.position_inputs={}", enabled), "model.coarse_widths=[32]", "model.coarse_blocks=[1]"});
    Model& model = problem.model;
    model.weights = make_random_weights(model);
    SimulationCase simulation_case = *problem.trajectories.runs[0].simulation_case;
    const std::vector<float> before = compute_rollout_states(model, simulation_case, 1)[1];
    simulation_case.mesh.domain.lower[0] += 1;
    simulation_case.mesh.domain.upper[0] += 1;
    EXPECT_THAT(verify::relative_error(compute_rollout_states(model, simulation_case, 1)[1], before),
                enabled ? is_significant() : testing::Lt(1e-6));
    constexpr int kLevelColumn = 3;
    EXPECT_EQ(compute_node_features(model, simulation_case).values[kLevelColumn],
              enabled ? simulation_case.mesh.cells[0].level : 0);
  }
}

}  // namespace
}  // namespace gnnengine::test
