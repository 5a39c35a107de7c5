#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "core/base/random.hpp"
#include "core/mesh/mesh_cache.hpp"
#include "core/mesh/point_search.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

double compute_total_volume(const Mesh& mesh) {
  return std::reduce(mesh.unstructured->volumes.begin(), mesh.unstructured->volumes.end());
}

TEST(Unstructured, ShearedTreeWithDuplicatedRoundedPointsKeepsAdjacency) {
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Domain domain = make_unit_domain(2 + static_cast<int>(seed % 2));
    Cells cells = make_random_tree(domain, domain.dimensions == 2 ? 6 : 4, seed);
    std::erase_if(cells, [&](Cell cell) { return sample_uniform(derive_key(~seed, cell.key)) < 0.1F; });
    Elements elements = make_tree_elements(domain, cells);
    const std::vector<Point> unique_points = std::exchange(elements.points, {});
    for (int& corner : elements.corners.items) {
      const auto [x, y, z] = unique_points[std::exchange(corner, static_cast<int>(elements.points.size()))];
      elements.points.push_back({-x + 0.4 * y + 1e-7 * sample_uniform(derive_key(seed, corner)), 0.5 * y + 0.3 * z, z});
    }
    const auto [mesh, order, input_mesh] = make_sorted_unstructured(elements, NodeKind::cells, false);
    EXPECT_EQ(mesh.unstructured->elements.points.size(), unique_points.size());
    std::multiset<std::pair<int, int>> actual;
    std::multiset<std::pair<int, int>> expected;
    const Graph graph = mesh.build_graph();
    const Graph tree_graph = build_face_graph(domain, cells);
    for (int edge = 0; edge < graph.edges(); ++edge)
      actual.emplace(order[graph.senders[edge]], order[graph.receivers[edge]]);
    for (int edge = 0; edge < tree_graph.edges(); ++edge)
      expected.emplace(tree_graph.senders[edge], tree_graph.receivers[edge]);
    EXPECT_EQ(actual, expected) << seed;
    for (size_t node = 0; node < mesh.size(); ++node) {
      ASSERT_NEAR(mesh.volume(node) / domain.volume(cells[order[node]]), 0.5, 1e-4);
      ASSERT_NEAR(mesh.centre(node)[2], domain.centre(cells[order[node]])[2], 1e-6);
    }
  }
}

TEST(Unstructured, PointNodesPartitionVolumeAndHaveBoundaryMarkers) {
  constexpr int kSide = 10;
  Elements elements = make_graded_triangles(kSide, 1);
  EXPECT_NEAR(compute_total_volume(make_sorted_unstructured(elements, NodeKind::points, true).mesh), std::numbers::pi,
              1e-12);
  const Mesh mesh = make_sorted_unstructured(elements, NodeKind::points, false).mesh;
  EXPECT_NEAR(compute_total_volume(mesh), 1, 1e-12);
  EXPECT_EQ(mesh.build_graph().edges(), 2 * (kSide - 1) * (3 * kSide - 1));

  Elements with_hole{2, elements.points, {}};
  for (size_t cell = 0; cell < elements.size(); ++cell) {
    if (cell != 80) with_hole.corners.add(elements.corners[cell]);
  }
  Boundaries boundaries = kAllFarField;
  boundaries[0] = Marker::inlet;
  const std::vector<Marker> markers =
      make_unstructured_model_mesh({make_sorted_unstructured(with_hole, NodeKind::points, false).mesh, 0, {}},
                                   boundaries)
          .markers;
  EXPECT_EQ(std::ranges::count(markers, Marker::wall), 3);
  EXPECT_EQ(std::ranges::count(markers, Marker::inlet), kSide);
  EXPECT_EQ(std::ranges::count(markers, Marker::far_field), 3 * kSide - 4);
}

TEST(Unstructured, ConnectsWedgePyramidAndTetrahedron) {
  Elements elements{
      3, {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 0, 1}, {0, 1, 1}, {0.5, -3, 0.5}, {0, 0, 3}}, {}};
  elements.corners.add(std::array{0, 1, 2, 3, 4, 5});
  elements.corners.add(std::array{0, 1, 4, 3, 6});
  elements.corners.add(std::array{3, 5, 4, 7});
  const Mesh mesh = make_sorted_unstructured(elements, NodeKind::cells, false).mesh;
  EXPECT_NEAR(compute_total_volume(mesh), 0.5 + 1 + 1.0 / 3, 1e-12);
  EXPECT_EQ(mesh.build_graph().edges(), 4);
  EXPECT_EQ(make_sorted_unstructured(elements, NodeKind::points, false).mesh.build_graph().edges(), 2 * (9 + 4 + 3));
}

TEST(Unstructured, RejectsCorruptConnectivityAndOverlappingCells) {
  const Elements original = make_graded_triangles(12, 2);
  const auto capture_mesh_error = [](const Elements& elements) {
    return capture_error_message([&] { make_sorted_unstructured(elements, NodeKind::cells, false); });
  };
  for (uint64_t trial = 0; trial < 200; ++trial) {
    Elements corrupt = original;
    int& corner = corrupt.corners.items[derive_key(1, trial) % original.corners.items.size()];
    corner = (corner + 40 + static_cast<int>(derive_key(2, trial) % 60)) % 144;
    EXPECT_THAT(capture_mesh_error(corrupt), testing::ContainsRegex("overlap|collapsed")) << trial;

    Elements overlapping = original;
    const Point start{0.9 * sample_uniform(derive_key(3, trial)), 0.9 * sample_uniform(derive_key(4, trial)), 0};
    overlapping.points.insert(overlapping.points.end(), {start, start + Point{0.01, 0, 0}, start + Point{0, 0.01, 0}});
    overlapping.corners.add(std::array{144, 145, 146});
    EXPECT_THAT(capture_mesh_error(overlapping), HasSubstr("overlap")) << trial;
  }
  Elements twisted{2, {{0, 0, 0}, {3, 0, 0}, {0, 1, 0}, {1, 1, 0}}, {}};
  twisted.corners.add(std::array{0, 1, 2, 3});
  EXPECT_THAT(capture_mesh_error(twisted), HasSubstr("cell 0 is twisted"));
}

/// One layer of hexahedra around a cylinder of radius 0.5, with wall cells 1e-5 high. It is tilted about the x axis.
Elements make_o_grid(int sector_count, int ring_count, double tilt) {
  Elements elements{3, {}, {}};
  for (int ring = 0; ring <= ring_count; ++ring) {
    const double radius = 0.5 + 1e-5 * (std::pow(2e6, static_cast<double>(ring) / ring_count) - 1);
    for (int sector = 0; sector < sector_count; ++sector) {
      const double angle = 2 * std::numbers::pi * sector / sector_count;
      const double y = radius * std::sin(angle);
      for (const double z : {0, 1}) {
        elements.points.push_back({radius * std::cos(angle), y * std::cos(tilt) - z * std::sin(tilt),
                                   y * std::sin(tilt) + z * std::cos(tilt)});
      }
    }
  }
  for (int ring = 0; ring < ring_count; ++ring) {
    for (int sector = 0; sector < sector_count; ++sector) {
      std::array<int, 8> corners{};
      for (size_t index = 0; index < corners.size(); ++index) {
        const int bits = kVtkVertexOrder[index];
        corners[index] =
            2 * ((ring + (bits & 1)) * sector_count + (sector + (bits >> 1 & 1)) % sector_count) + bits / 4;
      }
      elements.corners.add(corners);
    }
  }
  return elements;
}

/// One oblique column of quads with an aspect ratio of 1e5, whose rows are shifted at random along their long side.
Elements make_staggered_layers(int layer_count) {
  Elements elements;
  for (int row = 0; row <= layer_count; ++row) {
    for (const int end : {0, 1}) {
      const double along = end + 0.9 * sample_uniform(derive_key(1, row));
      elements.points.push_back({0.8 * along - 0.6e-5 * row, 0.6 * along + 0.8e-5 * row, 0});
    }
    if (row > 0) elements.corners.add(std::array{2 * row - 2, 2 * row - 1, 2 * row + 1, 2 * row});
  }
  return elements;
}

TEST(PointSearch, FindsCentroidOfThinObliqueCellInLogarithmicTime) {
  struct CountingRegion {
    OrientedBox box;
    size_t& test_count;

    bool intersects(const OrientedBox& other) const {
      ++test_count;
      return box.intersects(other);
    }
    bool contains(const Point& point) const {
      ++test_count;
      return box.contains(point);
    }
  };
  for (const Elements& elements : {make_o_grid(40, 200, 0), make_o_grid(40, 200, 0.6), make_staggered_layers(8000)}) {
    std::vector<int> cell_indices(elements.size());
    std::iota(cell_indices.begin(), cell_indices.end(), 0);
    std::vector<Point> centroids(elements.size());
    for (const int cell : cell_indices) centroids[cell] = Element(elements, cell).centroid();
    const PointSearch search(centroids, CellPartitioner{elements, cell_indices});
    size_t test_count = 0;
    for (const int cell : cell_indices) {
      std::vector<int> actual;
      search.for_each_in(CountingRegion{OrientedBox(elements, cell), test_count},
                         [&](int index) { actual.push_back(index); });
      ASSERT_EQ(actual, std::vector{cell});
    }
    EXPECT_LT(test_count / elements.size(), 120);
  }
}

TEST(Unstructured, ConnectsExtrudedOGridAndRejectsNestedThinCell) {
  Elements elements = make_o_grid(24, 20, 0.6);
  EXPECT_EQ(make_sorted_unstructured(elements, NodeKind::cells, false).mesh.build_graph().edges(), 2 * 24 * (20 + 19));
  const Point centroid = Element(elements, 3).centroid();
  std::array<int, 8> corners{};
  for (size_t index = 0; index < corners.size(); ++index) {
    corners[index] = static_cast<int>(elements.points.size());
    elements.points.push_back(centroid + 0.5 * (elements.points[elements.corners[3][index]] - centroid));
  }
  elements.corners.add(corners);
  EXPECT_EQ(capture_error_message([&] { make_sorted_unstructured(elements, NodeKind::cells, false); }),
            "cells 3 and 480 overlap");
}

TEST(MeshCache, ReusesOnlyEqualMeshesAndEvictsTheLeastRecentlyUsed) {
  MeshCache cache(2 * make_graded_triangles(6, 0).size());
  const auto get_mesh = [&](uint64_t seed, NodeKind nodes = NodeKind::cells, bool axisymmetric = false) {
    return cache.get_sorted_mesh(make_graded_triangles(6, seed), nodes, axisymmetric).mesh.unstructured;
  };
  const auto first = get_mesh(1);
  const auto second = get_mesh(2);
  EXPECT_NE(second, first);
  EXPECT_EQ(get_mesh(1), first);
  EXPECT_NE(get_mesh(1, NodeKind::points), first);
  EXPECT_EQ(get_mesh(1), first);
  EXPECT_NE(get_mesh(1, NodeKind::cells, true), first);
  EXPECT_NE(get_mesh(2), second);
}

}  // namespace
}  // namespace gnnengine::test
