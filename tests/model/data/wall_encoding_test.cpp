#include "model/data/wall_encoding.hpp"
#include "bench/verify/compare.hpp"
#include "core/mesh/coarsen.hpp"
#include "model/two_phase/spray_metrics.hpp"
#include "tests/support/mesh_support.hpp"
#include "tests/support/model_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

TEST(WallEncoding, CoordinatesFromNurbsAndFramesMatchAndLieOnCurve) {
  const CoarseProblem problem({"model.shape_embedding=true", "mesh.wall_level=8", "training.mirror=y"});
  const Model& model = problem.model;
  ASSERT_EQ(model.wall_encoding.probes.size(), 16);
  const DataSet data(get_source_path("tests/data/data-set-v1.h5"));
  for (const RunInfo& run : data.runs()) {
    const ModelMesh exact = make_case_from_design(model, run.design).mesh;
    const ModelMesh actual = make_case_from_frame(model, data.read_frame(run, 2), {}).mesh;
    EXPECT_THAT(compute_shape_features(model.wall_encoding, actual).values,
                Pointwise(FloatNear(0.05F), compute_shape_features(model.wall_encoding, exact).values));
    EXPECT_NEAR(NozzleExit::detect(actual).position, 0.7, 1e-3);
  }
  const ModelMesh straight =
      make_case_from_design(model, {{"p1", 0.08}, {"p2", -0.08}, {"w", 1}, {"weight_upper", 1}, {"weight_lower", 2}})
          .mesh;
  double max_x = 0;
  for (const Probe& probe : model.wall_encoding.probes) {
    const Point point = find_wall_point(straight, probe);
    EXPECT_NEAR(point[1], probe.side == 3 ? 0.08 : -0.08, 1e-6);
    max_x = std::max(max_x, point[0]);
  }
  EXPECT_GT(max_x, 0.68);
}

TEST(WallEdges, PointOnlyDownstreamFromCutCells) {
  const CoarseProblem problem({"model.wall_edges=true", "mesh.cells=2000", "model.wall_points=6"});
  const SimulationCase& simulation_case = *problem.trajectories.runs[0].simulation_case;
  const MeshLevel level = make_mesh_level(simulation_case.mesh.domain, simulation_case.mesh.cells);
  const WallEdges edges = build_wall_edges(problem.model, simulation_case, level);
  EXPECT_NEAR(static_cast<double>(edges.senders.size()) / level.graph.nodes, 0.85, 0.25);
  for (size_t edge = 0; edge < edges.senders.size(); ++edge) {
    ASSERT_LT(level.centres[edges.senders[edge]][0], 0.7);
    ASSERT_LE(edges.features.values[edge * edges.features.cols], 0);
  }
  EXPECT_GT(level.centres[edges.receivers.back()][0], 1.5);
}

TEST(Conditioning, MakesFarFieldPredictionDependOnWallShape) {
  for (const std::string setting : {"", "model.wall_edges=true", "model.shape_embedding=true"}) {
    CoarseProblem problem({"mesh.cells=1500", setting.empty() ? "model.wall_edges=false" : setting});
    problem.model.weights = make_random_weights(problem.model);
    std::vector<std::vector<float>> far_states;
    for (const double bulge : {0.10, 0.11}) {
      const SimulationCase simulation_case = make_case_from_design(
          problem.model, {{"p1", bulge}, {"p2", -0.1}, {"w", 1}, {"weight_upper", 1}, {"weight_lower", 1}});
      const std::vector<float> state = compute_rollout_states(problem.model, simulation_case, 1)[1];
      std::vector<float>& far_state = far_states.emplace_back();
      for (size_t cell = 0; cell < simulation_case.mesh.cells.size(); ++cell) {
        if (simulation_case.mesh.domain.centre(simulation_case.mesh.cells[cell])[0] > 1.5)
          far_state.push_back(state[4 * cell]);
      }
    }
    EXPECT_EQ(verify::relative_error(far_states[0], far_states[1]) > 1e-4, !setting.empty()) << setting;
  }
}

}  // namespace
}  // namespace gnnengine::test
