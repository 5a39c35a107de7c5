#include <cmath>

#include <map>
#include <numeric>
#include "core/base/random.hpp"
#include "core/mesh/coarsen.hpp"
#include "core/mesh/surface.hpp"
#include "model/data/graph_builder.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

/// Returns the six faces of a box from the origin to `size`, each in a random winding order.
Elements make_box_surface(const Point& size, uint64_t key) {
  Elements box{.dimensions = 3, .is_surface = true};
  for (int bits = 0; bits < 8; ++bits)
    box.points.push_back({size[0] * (bits & 1), size[1] * (bits >> 1 & 1), size[2] * (bits >> 2)});
  for (int side = 0; side < 6; ++side) {
    const int first = (side % 2) << (side / 2);
    const int row = 1 << (side / 2 + 1) % 3;
    const int col = 1 << (side / 2 + 2) % 3;
    std::array corners{first, first + row, first + row + col, first + col};
    if (sample_uniform(derive_key(key, side)) < 0.5) std::ranges::reverse(corners);
    box.corners.add(corners);
  }
  return box;
}

TEST(Surface, NormalsPointOutwardsForAnyWindingOrder) {
  for (uint64_t key = 0; key < 20; ++key) {
    const SurfaceGeometry geometry = analyse_surface(make_box_surface({1, 2, 3}, key));
    EXPECT_EQ(geometry.neighbour_pairs.size(), 12);
    for (int side = 0; side < 6; ++side) EXPECT_EQ(find_facing_side(geometry.faces[side].area_normal), side);
  }
}

TEST(Surface, SubdivisionKeepsTheAreaAndLeavesNoOpenEdge) {
  Elements surface = subdivide_surface(make_box_surface({1, 2, 3}, 0), 0.4);
  EXPECT_LE(compute_max_edge_length(surface), 0.4);
  const Mesh mesh = make_sorted_unstructured(std::move(surface), NodeKind::cells, false).mesh;
  EXPECT_EQ(mesh.unstructured->graph.edges(), 3 * mesh.size());
  double area = 0;
  for (size_t node = 0; node < mesh.size(); ++node) area += mesh.volume(node);
  EXPECT_NEAR(area, 22, 1e-9);
  EXPECT_THAT(capture_error_message([] { subdivide_surface(make_box_surface({1, 2, 3}, 0), 1e-4); }),
              testing::HasSubstr("other units"));
}

TEST(Surface, CoarseningKeepsTheTwoSidesOfAThinBodyApart) {
  ModelMesh mesh;
  static_cast<Mesh&>(mesh) =
      make_sorted_unstructured(subdivide_surface(make_box_surface({1, 1, 1e-3}, 0), 0.1), NodeKind::cells, false).mesh;
  mesh.fluid.assign(mesh.size(), 1);
  mesh.graph = mesh.unstructured->graph;
  MeshLevel level = make_finest_level(mesh);
  std::vector<int> ancestors(mesh.size());
  std::iota(ancestors.begin(), ancestors.end(), 0);
  for (int depth = 0; depth < 8; ++depth) {
    auto coarsening = coarsen(mesh.domain, level);
    level = std::move(coarsening.coarse_level);
    std::map<int, int> sides;
    for (size_t node = 0; node < mesh.size(); ++node) {
      ancestors[node] = coarsening.parents[ancestors[node]];
      const int side = find_facing_side(mesh.unstructured->boundary_faces[node].area_normal);
      ASSERT_EQ(sides.try_emplace(ancestors[node], side).first->second, side);
    }
  }
  EXPECT_LT(level.graph.nodes, mesh.size() / 10);
}

}  // namespace
}  // namespace gnnengine::test
