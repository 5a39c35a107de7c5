#include "model/two_phase/liquid.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

/// Returns the change of the liquid volume in one step of an untrained model, from half-filled cells that move at
/// `cell_speed`.
double predict_volume_change(const FrameModifier& modify_frame, std::vector<std::string> settings, double cell_speed) {
  settings.insert(settings.end(), {"model.width=8", "model.blocks=1", "model.conserve_liquid=true"});
  ChannelProblem problem(settings, modify_frame);
  Model& model = problem.model;
  model.weights = make_random_weights(model);
  for (const char* name : {"decoder.third.weight", "decoder.third.bias"})
    std::ranges::fill(model.weights.at(name).values, 0);
  model.weights.at("decoder.third.bias").values[2] = 0.2F;
  model.normalisation.change.means[0] = 0;
  Frame frame = make_channel_frame(problem.mesh, 1.5, 0);
  if (modify_frame) modify_frame(frame);
  for (size_t node = 0; node < frame.size(); ++node) {
    frame.fields[0].values[2 * node] = cell_speed;
    frame.fields[1].values[node] = 0.5;
  }
  const SimulationCase simulation_case = make_case_from_frame(model, frame, {});
  return compute_liquid_volume(simulation_case.mesh.view(compute_rollout_states(model, simulation_case, 1)[1]),
                               model.fields) -
         1;
}

TEST(UnstructuredConservation, AddsThePrescribedInflowAndRemovesTheOutflow) {
  EXPECT_NEAR(predict_volume_change({}, {}, 0), 1.5 * kChannelTimeStep, 1e-5);
  EXPECT_NEAR(predict_volume_change({}, {}, 2), (1.5 - 2 * 0.5) * kChannelTimeStep, 1e-5);
}

TEST(UnstructuredConservation, KeepsTheVolumeOfAClosedDomain) {
  const auto close_domain = [](Frame& frame) {
    for (Patch& patch : frame.patches) patch.type = PatchType::wall;
    std::vector<double>& fractions = frame.fields[1].values;
    fractions = make_channel_frame(frame, 1, 0).fields[1].values;
    std::ranges::rotate(fractions, fractions.begin() + std::lround(10 * frame.time));
  };
  EXPECT_NEAR(predict_volume_change(close_domain, {}, 2), 0, 1e-5);
}

TEST(UnstructuredConservation, UsesMarkersWithoutPatches) {
  const auto remove_patches = [](Frame& frame) { frame.patches.clear(); };
  EXPECT_NEAR(predict_volume_change(remove_patches, {"boundaries.left=inlet"}, 2), 2 * 0.5 * kChannelTimeStep, 1e-5);
  EXPECT_NEAR(predict_volume_change(remove_patches, {"boundaries.right=outlet"}, 2), -2 * 0.5 * kChannelTimeStep, 1e-5);
}

}  // namespace
}  // namespace gnnengine::test
