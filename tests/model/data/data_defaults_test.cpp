#include "model/training/train_model.hpp"
#include "model/training/validation_split.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(DataDefaults, AddOneLevelForEachDoublingOfTheDiameter) {
  EXPECT_EQ(ChannelProblem({}, {}, make_channel_mesh(8, 4)).model.config.network.level_count(), 1);
  EXPECT_EQ(ChannelProblem({}, {}, make_channel_mesh(16, 8)).model.config.network.level_count(), 2);
  EXPECT_EQ(ChannelProblem({}, {}, make_channel_mesh(32, 16)).model.config.network.level_count(), 3);
}

TEST(DataDefaults, UseEdgeBlocksOnTriangles) {
  EXPECT_EQ(ChannelProblem().model.config.network.block, "axes");
  const Mesh triangles = make_sorted_unstructured(make_graded_triangles(8, 1), NodeKind::cells, false).mesh;
  EXPECT_EQ(ChannelProblem({}, {}, triangles).model.config.network.block, "edges");
}

TEST(DataDefaults, LeaveAConfigWithNetworkSizesUnchanged) {
  for (const std::string setting : {"model.preset=meshgraphnets", "model.width=64", "model.blocks=10"}) {
    std::vector<std::string> keys;
    for (const ChangedSetting& change : find_changed_settings({}, ChannelProblem({setting}).model.config))
      keys.push_back(change.key);
    EXPECT_THAT(keys, testing::ElementsAre("import.unstructured", "model.task", "model.patch_inputs", "metrics.walls",
                                           "metrics.inlets", "metrics.outlets"))
        << setting;
  }
}

TEST(DataDefaults, KeepExplicitSettings) {
  const Config config =
      ChannelProblem({"training.optimiser=adam", "model.clock=false", "training.horizon=2"}).model.config;
  EXPECT_EQ(config.training.optimiser, Optimiser::adam);
  EXPECT_EQ(config.training.horizon, 2);
  EXPECT_FALSE(config.network.clock);
  EXPECT_GT(config.training.rollout_fraction, 0);
}

TEST(DataDefaults, ConserveLiquidOnlyIfTheRunsDo) {
  EXPECT_TRUE(ChannelProblem().model.config.two_phase.conserve_liquid);
  const auto add_condensation = [](Frame& frame) {
    for (double& fraction : frame.fields[1].values) fraction = std::max(fraction, frame.time);
  };
  const auto add_evaporation = [](Frame& frame) {
    for (double& fraction : frame.fields[1].values) fraction *= 1 - frame.time;
  };
  EXPECT_FALSE(ChannelProblem({}, add_evaporation).model.config.two_phase.conserve_liquid);
  EXPECT_FALSE(ChannelProblem({}, add_condensation).model.config.two_phase.conserve_liquid);
}

TEST(DataDefaults, OnlyOutputAFieldThatTheFirstFrameLacks) {
  const ChannelProblem problem({}, [](Frame& frame) {
    if (frame.time > 0)
      frame.fields.push_back({{"p", Role::pressure, 1}, std::vector<double>(frame.size(), frame.time)});
  });
  EXPECT_EQ(problem.model.fields[2], (FieldSpec{"p", Role::output, 1}));
}

TEST(ValidationSplit, HoldsOutTheMostCentralRun) {
  const ChannelProblem problem;
  const RunSplit split = split_runs(problem.model, problem.data);
  EXPECT_THAT(split.validation, testing::ElementsAre(testing::Field(&RunInfo::name, "run2")));
  EXPECT_THAT(split.training,
              testing::AllOf(testing::SizeIs(4), testing::Each(testing::Field(&RunInfo::name, testing::Ne("run2")))));
}

TEST(TrainingSummary, ComparesAnUntrainedModelWithNoChange) {
  const ChannelProblem problem({}, {}, make_channel_mesh(8, 2));
  std::string log;
  TrainingCallbacks callbacks;
  callbacks.log = [&](const std::string& line) { log += line + "\n"; };
  const TrainingResult result = train_model(
      {.data_path = problem.data.path(),
       .output_directory = problem.directory / "run",
       .overrides = {"training.rate=1e-9"},
       .step_count = 1},
      [] { return std::make_unique<CpuBackend>(1); }, callbacks);
  EXPECT_DOUBLE_EQ(result.rollout_errors.relative_errors[0].no_change, 1);
  EXPECT_THAT(log, HasSubstr("held out for validation: run2\n"));
  EXPECT_THAT(log, HasSubstr("relative error of 1 rollout on validation runs"));
  EXPECT_THAT(log, testing::ContainsRegex("warning: the model is no better than predicting no change for .*alpha"));
}

TEST(TrainingNoise, IsAbsoluteAndSparesBoundaryNodes) {
  ChannelProblem problem(
      {"model.blocks=0", "training.noise=0", "training.absolute_noise.U=0.25", "training.boundary_noise=false"}, {},
      make_channel_mesh(32, 16));
  problem.model.normalisation.constant_channels.clear();
  problem.model.weights = make_random_weights(problem.model);
  const GradientProbe probe(problem.model, problem.trajectories);
  const SimulationCase& simulation_case = *problem.trajectories.get_case(0);
  const Matrix state = probe.batch.state();
  std::array<double, 3> square_sums{};
  for (int node = 0; node < std::ssize(problem.mesh); ++node) {
    for (int channel = 0; channel < 3; ++channel) {
      const double noise = state(node, channel) - simulation_case.initial[node * state.cols + channel];
      ASSERT_TRUE(noise == 0 || simulation_case.mesh.markers[node] == Marker::fluid);
      square_sums[channel] += noise * noise / (30 * 14);
    }
  }
  EXPECT_THAT(square_sums,
              testing::ElementsAre(testing::DoubleNear(0.0625, 0.015), testing::DoubleNear(0.0625, 0.015), 0));
}

}  // namespace
}  // namespace gnnengine::test
