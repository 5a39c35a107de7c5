#include "tests/support/model_support.hpp"

namespace gnnengine::test {
namespace {

/// With zero weights and no mean change, a step is the transport alone.
TEST(LiquidTransport, MovesEachDropWithItsOwnVelocityAndDiscardsWhatLeaves) {
  constexpr int kChannelCount = 4;
  constexpr int kFractionChannel = 3;
  CoarseProblem problem({"model.transport_liquid=true", "model.blocks=0"});
  Model& model = problem.model;
  model.weights = make_random_weights(model);
  for (auto& [name, array] : model.weights) std::ranges::fill(array.values, 0);
  std::ranges::fill(model.normalisation.change.means, 0);
  const Domain& domain = model.mesh_template.domain;
  model.mesh_template.base = refine(domain, {Cell{}}, [](Cell cell) { return cell.level < 5; });
  SimulationCase simulation_case =
      make_case_from_design(model, {{"p1", 0.1}, {"p2", -0.1}, {"w", 1}, {"weight_upper", 1}, {"weight_lower", 1}});
  const ModelMesh& mesh = simulation_case.mesh;
  const double cell_size = 3.0 / 32;
  const auto get_entry = [&](int x_index, int y_index) {
    const std::vector<Point> centres = mesh.compute_centres();
    const Point centre{(x_index + 0.5) * cell_size, (y_index + 0.5) * cell_size - 1.5, 0};
    return (std::ranges::find(centres, centre) - centres.begin()) * kChannelCount;
  };
  const auto add_drop = [&](int x_index, int y_index, double x_shift, double y_shift) {
    std::ranges::copy(
        std::array<double, 4>{x_shift * cell_size / model.time_step, y_shift * cell_size / model.time_step, 0, 0.8},
        &simulation_case.initial.at(get_entry(x_index, y_index)));
  };
  add_drop(15, 25, 5.25, -2.5);
  add_drop(20, 5, -3, 0);
  add_drop(30, 10, 4, 0);
  const std::vector<float> state = compute_rollout_states(model, simulation_case, 1)[1];
  std::vector<float> expected(state.size());
  for (const auto& [x_index, y_index, fraction] :
       {std::tuple{20, 22, 0.3F}, {20, 23, 0.3F}, {21, 22, 0.1F}, {21, 23, 0.1F}, {17, 5, 0.8F}})
    expected.at(get_entry(x_index, y_index) + kFractionChannel) = fraction;
  for (size_t node = 0; node < mesh.size(); ++node) {
    const size_t entry = node * kChannelCount + kFractionChannel;
    if (mesh.centre(node)[0] < 1) continue;
    EXPECT_NEAR(state[entry], expected[entry], 1e-4) << "node " << node;
  }
}

}  // namespace
}  // namespace gnnengine::test
