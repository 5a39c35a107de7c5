#include "core/mesh/coarsen.hpp"
#include <numeric>
#include <set>

#include "tests/support/mesh_support.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

std::set<std::pair<int, int>> make_edge_set(const Graph& graph) {
  std::set<std::pair<int, int>> edges;
  for (int edge = 0; edge < graph.edges(); ++edge) edges.emplace(graph.senders[edge], graph.receivers[edge]);
  EXPECT_EQ(edges.size(), graph.senders.size());
  return edges;
}

TEST(Coarsening, TreeYieldsParentCellsAndTheirFaceGraph) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Domain domain = make_unit_domain(2 + static_cast<int>(seed % 2));
    const Cells cells = make_random_tree(domain, 5, seed);
    const auto [coarse, parents] = coarsen(domain, make_mesh_level(domain, cells));
    for (size_t index = 0; index < cells.size(); ++index) {
      const Cell parent = domain.parent(cells[index]);
      const bool only_leaves = std::ssize(find_overlapping_cells(domain, cells, parent)) == domain.child_count();
      ASSERT_EQ(coarse.cells[parents[index]], only_leaves ? parent : cells[index]);
      ASSERT_NEAR(coarse.volumes[parents[index]], domain.volume(coarse.cells[parents[index]]), 1e-12);
      ASSERT_NEAR(coarse.centres[parents[index]][1], domain.centre(coarse.cells[parents[index]])[1], 1e-12);
    }
    EXPECT_EQ(make_edge_set(coarse.graph), make_edge_set(build_face_graph(domain, coarse.cells)));
  }
}

TEST(Coarsening, PreservesVolumeAndConnectivityOfGradedTriangleMesh) {
  const Mesh mesh = make_sorted_unstructured(make_graded_triangles(60, 1), NodeKind::points, false).mesh;
  const Domain& domain = mesh.domain;
  const std::vector<double>& areas = mesh.unstructured->volumes;
  MeshLevel fine{mesh.cells, mesh.compute_centres(), areas, mesh.build_graph()};
  for (int level = 0; level < 3; ++level) {
    auto [coarse, parents] = coarsen(domain, fine);
    EXPECT_THAT(1.0 * fine.graph.nodes / coarse.graph.nodes, testing::AllOf(testing::Gt(2), testing::Lt(6)));
    EXPECT_TRUE(std::ranges::is_sorted(parents) && std::ranges::is_sorted(coarse.graph.receivers));
    EXPECT_NEAR(std::reduce(coarse.volumes.begin(), coarse.volumes.end()), std::reduce(areas.begin(), areas.end()),
                1e-9);
    std::set<std::pair<int, int>> expected;
    for (const auto& [sender, receiver] : make_edge_set(fine.graph)) {
      if (parents[sender] != parents[receiver]) expected.emplace(parents[sender], parents[receiver]);
    }
    EXPECT_EQ(make_edge_set(coarse.graph), expected);
    fine = std::move(coarse);
  }
}

TEST(SideNeighbours, AreFaceAdjacentOrSelfAtDomainBoundary) {
  for (const int dimensions : {2, 3}) {
    const Domain domain = make_unit_domain(dimensions);
    const Cells cells = balance(domain, make_random_tree(domain, 5, 3));
    const auto neighbours = find_side_neighbours(dimensions, make_mesh_level(domain, cells));
    for (int side = 0; side < 2 * dimensions; ++side) {
      for (size_t index = 0; index < cells.size(); ++index) {
        const Cell other = cells[neighbours[side][index]];
        const double gap =
            (domain.centre(other)[side / 2] - domain.centre(cells[index])[side / 2]) * (side % 2 * 2 - 1);
        ASSERT_EQ(gap, domain.touches(cells[index], side) ? 0 : (domain.size(other) + domain.size(cells[index])) / 2);
      }
    }
  }
}

}  // namespace
}  // namespace gnnengine::test
