#include "core/mesh/periodic.hpp"
#include "tests/support/channel_support.hpp"
#include "tests/support/mesh_support.hpp"

namespace gnnengine::test {
namespace {

std::vector<double> measure_periodic_edges(const Mesh& mesh, const Graph& graph, const Periodicity& periodicity) {
  std::vector<double> lengths;
  for (int edge = 0; edge < graph.edges(); ++edge) {
    const Point centre = mesh.centre(graph.receivers[edge]);
    const Point offset = periodicity.find_nearest_image(mesh.centre(graph.senders[edge]), centre) - centre;
    lengths.push_back(compute_length(offset));
  }
  return lengths;
}

TEST(Periodicity, MakesEveryCellOfAGridEquivalent) {
  const Domain domain = make_unit_domain(2);
  for (const Mesh& mesh : {make_channel_mesh(16, 8), Mesh{domain, make_uniform_cells(domain, 3)}}) {
    Graph graph = mesh.build_graph();
    Periodicity periodicity;
    for (const int side : {0, 2})
      periodicity.join_boundaries(find_side_faces(mesh, side), find_side_faces(mesh, side + 1), graph);
    EXPECT_EQ(graph.edges(), 4 * graph.nodes);
    EXPECT_TRUE(std::ranges::is_sorted(graph.receivers));
    EXPECT_THAT(measure_periodic_edges(mesh, graph, periodicity), testing::Each(testing::DoubleNear(0.125, 1e-12)));
  }
}

TEST(Periodicity, JoinsExactlyTheCellsOfRandomTreesThatFaceEachOther) {
  const Domain domain = make_unit_domain(2);
  for (uint64_t seed = 0; seed < 10; ++seed) {
    const Mesh mesh{domain, make_random_tree(domain, 3, seed)};
    Graph graph{static_cast<int>(mesh.size()), {}, {}};
    Periodicity().join_boundaries(find_side_faces(mesh, 0), find_side_faces(mesh, 1), graph);
    int expected_pair_count = 0;
    const auto do_overlap = [&](int a, int b) {
      return 2 * std::abs(mesh.centre(a)[1] - mesh.centre(b)[1]) <
             domain.size(mesh.cells[a]) + domain.size(mesh.cells[b]);
    };
    for (const BoundaryFace& left : find_side_faces(mesh, 0)) {
      for (const BoundaryFace& right : find_side_faces(mesh, 1))
        expected_pair_count += do_overlap(left.node, right.node) ? 1 : 0;
    }
    EXPECT_EQ(graph.edges(), 2 * expected_pair_count) << seed;
    for (int edge = 0; edge < graph.edges(); ++edge)
      EXPECT_TRUE(do_overlap(graph.senders[edge], graph.receivers[edge])) << seed;
  }
}

TEST(Periodicity, RotatesASector) {
  const Domain domain = make_unit_domain(2);
  const Mesh mesh{domain, make_uniform_cells(domain, 2)};
  Graph graph{static_cast<int>(mesh.size()), {}, {}};
  Periodicity periodicity;
  periodicity.join_boundaries(find_side_faces(mesh, 0), find_side_faces(mesh, 2), graph);
  // The corner cell is its own partner.
  EXPECT_EQ(graph.edges(), 6);
  EXPECT_THAT(measure_periodic_edges(mesh, graph, periodicity), testing::Each(testing::DoubleNear(0.25, 1e-12)));
}

TEST(Periodicity, RejectsBoundariesOfDifferentArea) {
  const Mesh mesh = make_channel_mesh(4, 4);
  Graph graph = mesh.build_graph();
  EXPECT_THAT(capture_error_message(
                  [&] { Periodicity().join_boundaries(find_side_faces(mesh, 0), find_side_faces(mesh, 2), graph); }),
              testing::HasSubstr("have the areas 2 and 1"));
}

}  // namespace
}  // namespace gnnengine::test
