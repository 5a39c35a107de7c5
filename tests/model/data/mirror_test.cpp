// Tests data augmentation by mirroring.
#include "core/mesh/mirror.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;

TEST(Mirror, MirroredCaseEqualsCaseOfMirroredDesign) {
  const CoarseProblem problem({"training.mirror=y", "mesh.cells=300", "model.conserve_liquid=true"});
  Design design = make_asymmetric_design();
  const SimulationCase simulation_case = make_case_from_design(problem.model, design);
  TrajectoryCache trajectories;
  trajectories.add_run("run", {0}, simulation_case, 0, [&](size_t /*frame*/) { return simulation_case.initial; });
  for (size_t cell = 0; cell < simulation_case.mesh.cells.size(); ++cell) {
    trajectories.runs[0].states[4 * cell + 1] =
        static_cast<float>(simulation_case.mesh.domain.centre(simulation_case.mesh.cells[cell])[1]);
  }
  add_mirror_images(problem.model, trajectories);
  const Trajectory& mirrored = trajectories.runs.at(1);
  design = {{"p1", 0.06}, {"p2", -0.19}, {"w", 0.7}, {"weight_upper", 2}, {"weight_lower", 1}};
  const SimulationCase expected = make_case_from_design(problem.model, design);
  ASSERT_EQ(mirrored.simulation_case->mesh.cells, expected.mesh.cells);
  EXPECT_NE(simulation_case.mesh.cells, expected.mesh.cells);
  EXPECT_NEAR(get_liquid_inflow(problem.model, *mirrored.simulation_case), get_liquid_inflow(problem.model, expected),
              1e-6);
  EXPECT_EQ(mirrored.simulation_case->mesh.markers, expected.mesh.markers);
  EXPECT_EQ(mirrored.simulation_case->mesh.graph.senders, expected.mesh.graph.senders);
  EXPECT_THAT(mirrored.simulation_case->mesh.fluid, Pointwise(FloatNear(1e-5F), expected.mesh.fluid));
  EXPECT_THAT(mirrored.simulation_case->initial, Pointwise(FloatNear(1e-5F), expected.initial));
  EXPECT_THAT(mirrored.simulation_case->dirichlet_values,
              Pointwise(testing::NanSensitiveFloatNear(1e-5F), expected.dirichlet_values));
  for (size_t cell = 0; cell < expected.mesh.cells.size(); ++cell) {
    ASSERT_FLOAT_EQ(mirrored.states[4 * cell + 1], expected.mesh.domain.centre(expected.mesh.cells[cell])[1]);
  }
}

TEST(Mirror, ReflectsStateAndNegatesNormalVelocityForEachAxis) {
  const TemporaryDirectory directory;
  write_wave_data_set(directory / "d.h5", 3, {{0, 1}});
  const DataSet data(directory / "d.h5");
  for (int axis = 0; axis < 3; ++axis) {
    const Model model = create_model(load_config({}, {fmt::format("training.mirror={}", "xyz"[axis])}), data);
    TrajectoryCache trajectories = load_trajectories(model, data);
    const std::vector<Point> centres = trajectories.get_case(0)->mesh.compute_centres();
    const auto make_state = [&](bool is_mirrored) {
      std::vector<float> state;
      for (Point point : centres) {
        if (is_mirrored) point[axis] = 1 - point[axis];
        const double pressure = point[0] + 4 * point[1] + 16 * point[2];
        if (is_mirrored) point[axis] = -point[axis];
        for (const double value : {point[0], point[1], point[2], pressure}) state.push_back(static_cast<float>(value));
      }
      return state;
    };
    std::ranges::copy(make_state(false), trajectories.runs[0].states.begin());
    add_mirror_images(model, trajectories);
    ASSERT_EQ(trajectories.runs.size(), 2);
    EXPECT_EQ(trajectories.read_states(1, 0), make_state(true)) << "axis " << axis;
  }
}

TEST(Mirror, SupportsDomainSmallerThanRootCell) {
  const Domain domain{2, {0, 0}, {1, 0.75}, 1};
  const Mirror mirror(domain, 1);
  EXPECT_EQ(mirror.reflect_cell(domain.cell(3, {5, 1})), domain.cell(3, {5, 4}));
  EXPECT_THAT(capture_error_message([&] { mirror.reflect_cell(domain.cell(1, {0, 0})); }),
              HasSubstr("no mirror image"));
  EXPECT_THAT(capture_error_message([&] { Mirror(domain, 2); }), HasSubstr("selects the z axis, but the runs are 2D"));
}

}  // namespace
}  // namespace gnnengine::test
