#include "model/data/input_ranges.hpp"
#include "model/data/mesh_features.hpp"
#include "model/data/patch_features.hpp"
#include "model/data/state_packing.hpp"
#include "model/training/trainer.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

std::vector<std::string> list_plain_settings() { return {"model.width=8", "model.blocks=1"}; }

TEST(PatchInputs, CarryFaceValuesAndVaryingMeans) {
  const ChannelProblem problem(list_plain_settings());
  EXPECT_EQ(describe_fields(problem.model.fields), "U, alpha, boundary/U, boundary/alpha, patch/inlet/U");
  const std::vector<float> state = pack_state(make_channel_frame(problem.mesh, 3, 0), problem.model.fields);
  for (size_t node = 0; node < problem.mesh.size(); ++node) {
    const Point centre = problem.mesh.centre(node);
    // A corner cell has an inlet face of length 1/4, and a wall face of length 1/8.
    const float inlet_fraction = centre[0] > 0.1 ? 0 : (std::abs(centre[1] - 0.5) > 0.3 ? 2.0F / 3 : 1);
    EXPECT_THAT(std::span(state).subspan(8 * node + 3, 5),
                testing::ElementsAre(testing::FloatEq(3 * inlet_fraction), 0, testing::FloatEq(inlet_fraction), 3, 0));
  }
}

TEST(PatchInputs, LeaveInletCellsToThePrediction) {
  const ChannelProblem problem(list_plain_settings());
  const SimulationCase& simulation_case = *problem.trajectories.get_case(0);
  EXPECT_EQ(std::ranges::count(simulation_case.mesh.markers, Marker::inlet), 4);
  for (size_t entry = 0; entry < simulation_case.prescribed.size(); ++entry)
    ASSERT_EQ(simulation_case.prescribed[entry] != 0, entry % 8 >= 3);
}

TEST(PatchInputs, UseAConditionOfUnknownTypeOnlyIfItCannotBeComputed) {
  const ChannelProblem problem(list_plain_settings(), [](Frame& frame) {
    for (Patch& patch : frame.patches) {
      patch.type = PatchType::unknown;
      for (size_t index = 0; index < patch.conditions.size(); ++index) {
        PatchCondition& condition = patch.conditions[index];
        if (std::exchange(condition.type, ConditionType::unknown) == ConditionType::dirichlet) continue;
        const Field& field = frame.fields[index];
        for (const BoundaryFace& face : patch.faces) {
          for (int component = 0; component < field.components; ++component)
            condition.values.push_back(field.values[face.node * field.components + component]);
        }
      }
    }
  });
  EXPECT_EQ(describe_fields(problem.model.get_patch_inputs()), "boundary/U, patch/inlet/U");
}

TEST(PatchInputs, AreReadAtTheEndOfATimeStep) {
  ChannelProblem problem({"model.width=8", "model.blocks=0"});
  problem.model.weights = make_random_weights(problem.model);
  const auto predict_first_cell = [&](size_t first_run, size_t next_run) {
    SimulationCase simulation_case = *problem.trajectories.get_case(first_run);
    simulation_case.get_dirichlet_values = [&](int /*step*/) {
      return problem.trajectories.get_case(next_run)->dirichlet_values;
    };
    return compute_rollout_states(problem.model, simulation_case, 1)[1][0];
  };
  EXPECT_EQ(predict_first_cell(0, 4), predict_first_cell(4, 4));
  EXPECT_NE(predict_first_cell(0, 4), predict_first_cell(0, 0));
}

TEST(PatchInputs, DriveThePredictionOfAnUnseenSpeed) {
  ChannelProblem problem({"model.preset=auto", "model.width=16", "training.rate=0.02", "training.rollouts=16"}, {},
                         make_channel_mesh(8, 2));
  CpuBackend cpu(1);
  Trainer trainer(cpu, problem.model, problem.trajectories, {});
  constexpr int kStepCount = 400;
  for (int step = 1; step <= kStepCount; ++step) trainer.step(1.0 * step / kStepCount);
  Model model = problem.model;
  model.weights = trainer.weights();
  for (const double speed : {0.75, 1.75}) {
    const std::vector<float> state = compute_rollout_states(
        model, make_case_from_frame(model, make_channel_frame(problem.mesh, speed, 0), {}), 2)[2];
    // The last cell is at the outlet.
    EXPECT_NEAR(state[state.size() - count_channels(model.fields)], speed, 0.3);
  }
}

TEST(PatchInputs, RejectFramesThatLackThem) {
  const ChannelProblem problem(list_plain_settings());
  Frame frame = make_channel_frame(problem.mesh, 1, 0);
  const auto make_case = [&] { make_case_from_frame(problem.model, frame, {}); };
  frame.patches[0].name = "entry";
  EXPECT_THAT(capture_error_message(make_case), HasSubstr("a prescribed value of 'U' on a patch named 'inlet'"));
  frame.patches.clear();
  EXPECT_THAT(capture_error_message(make_case), HasSubstr("the mesh has no patches"));
}

TEST(PatchInputs, WarnAboutConditionsThatTrainingNeverSaw) {
  const ChannelProblem problem(list_plain_settings());
  Frame frame = make_channel_frame(problem.mesh, 1, 0);
  const auto find_warnings = [&] {
    InputRangeChecker checker(problem.model);
    checker.add_case(make_case_from_frame(problem.model, frame, {}), {}, 1);
    return checker.find_extrapolation();
  };
  EXPECT_THAT(find_warnings(), testing::IsEmpty());
  std::ranges::fill(frame.patches[0].conditions[1].values, 0.5);
  frame.patches[1].conditions[0].type = ConditionType::open;
  EXPECT_THAT(find_warnings(), testing::UnorderedElementsAre(HasSubstr("magnitude of alpha on inlet = 0.5"),
                                                             HasSubstr("has open conditions for U"),
                                                             HasSubstr("has no neumann conditions for U")));
  EXPECT_THAT(capture_error_message([&] { require_static_geometry(make_channel_frame(problem.mesh, 1, 0), frame); }),
              HasSubstr("on patch 'outlet' changes from neumann to open"));
}

TEST(PatchFeatures, GiveTypesNormalsAndWallDistances) {
  const ChannelProblem problem(list_plain_settings());
  const std::vector<std::string> names = list_patch_flags(problem.model);
  const Features& features = problem.trajectories.get_case(0)->patch_features;
  ASSERT_EQ(features.cols, names.size() + 3);
  for (size_t node = 0; node < problem.mesh.size(); ++node) {
    const auto [x, y, z] = problem.mesh.centre(node);
    const auto row = std::span(features.values).subspan(node * features.cols, features.cols);
    EXPECT_NEAR(row.back(), y, 1e-6);
    if (std::abs(x - 1) > 0.9) continue;
    EXPECT_EQ(row[std::ranges::find(names, "wall patches") - names.begin()], y < 0.2 ? 1 : 0);
    EXPECT_EQ(row[std::ranges::find(names, "slip conditions for U") - names.begin()], std::abs(y - 0.5) > 0.3 ? 1 : 0);
    EXPECT_EQ(row[names.size() + 1], (y > 0.8 ? 1 : 0) - (y < 0.2 ? 1 : 0));
  }
}

TEST(PeriodicCase, PatchesAndConfigGiveTheSameEdges) {
  const ChannelProblem from_config({"model.blocks=1", "model.periodic=y"});
  const ChannelProblem from_patches({"model.blocks=1"}, [](Frame& frame) {
    for (const int index : {2, 3}) {
      frame.patches[index].type = PatchType::periodic;
      frame.patches[index].neighbour = frame.patches[5 - index].name;
    }
  });
  const Features features = compute_edge_features(*from_config.trajectories.get_case(0));
  EXPECT_EQ(features.values.size(), 3 * (from_config.mesh.build_graph().edges() + 2 * 16));
  EXPECT_THAT(features.values, testing::Each(testing::FloatNear(0, 0.2501F)));
  EXPECT_EQ(features.values, compute_edge_features(*from_patches.trajectories.get_case(0)).values);
}

}  // namespace
}  // namespace gnnengine::test
