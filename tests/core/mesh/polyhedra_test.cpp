// Tests general polyhedra, repeated corners and patch faces.
#include "tests/support/polyhedra.hpp"

#include <set>

namespace gnnengine::test {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using CellPairs = std::set<std::pair<int, int>>;

SortedMesh sort_cell_mesh(const Elements& elements, std::span<const Point> patch_face_centres = {}) {
  elements.check();
  return make_sorted_unstructured(elements, NodeKind::cells, false, patch_face_centres);
}

std::string capture_cell_mesh_error(const Elements& elements) {
  return capture_error_message([&] { sort_cell_mesh(elements); });
}

CellPairs list_adjacent_cells(const SortedMesh& sorted) {
  const Graph graph = sorted.mesh.build_graph();
  CellPairs pairs;
  for (int edge = 0; edge < graph.edges(); ++edge)
    pairs.emplace(sorted.order[graph.senders[edge]], sorted.order[graph.receivers[edge]]);
  return pairs;
}

TEST(Polyhedra, HaveTheGeometryAndNeighboursOfTheCellsThatTheyUnite) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const Elements hexahedra = make_jittered_hexahedra(seed % 2 == 0 ? 0.04 : 0, seed);
    const CsrArray groups = make_cell_groups(seed);
    const CsrArray cell_groups = groups.transpose(hexahedra.size());
    const SortedMesh sorted = sort_cell_mesh(agglomerate_cells(hexahedra, groups, seed));
    for (size_t node = 0; node < sorted.mesh.size(); ++node) {
      const Element polyhedron(sorted.mesh.unstructured->elements, node);
      double volume = 0;
      Point moment{};
      for (size_t cell = 0; cell < hexahedra.size(); ++cell) {
        const Element part(hexahedra, cell);
        const bool is_part = cell_groups[cell][0] == sorted.order[node];
        EXPECT_EQ(polyhedron.contains(part.centroid()), is_part);
        if (!is_part) continue;
        volume += part.volume();
        moment = moment + part.volume() * part.centroid();
      }
      EXPECT_NEAR(sorted.mesh.volume(node), volume, 1e-14);
      EXPECT_THAT(sorted.mesh.centre(node), Pointwise(DoubleNear(1e-13), 1 / volume * moment));
    }
    CellPairs expected;
    for (const auto& [first, second] : list_adjacent_cells(sort_cell_mesh(hexahedra))) {
      if (cell_groups[first][0] != cell_groups[second][0])
        expected.emplace(cell_groups[first][0], cell_groups[second][0]);
    }
    EXPECT_EQ(list_adjacent_cells(sorted), expected);
    EXPECT_EQ(sorted.mesh.unstructured->boundary_faces.size(), 6 * 16);
    for (const BoundaryFace& face : sorted.mesh.unstructured->boundary_faces)
      EXPECT_GT(dot(face.area_normal, face.centre - Point{0.5, 0.5, 0.5}), 0);
  }
}

TEST(Polyhedra, KeepTheirFacesWhenAppendedAndSelected) {
  const Elements piece = make_random_polyhedra(1);
  Elements mesh = make_jittered_hexahedra(0, 0);
  mesh.append(piece);
  std::vector<int> cell_indices;
  for (int cell = static_cast<int>(mesh.size()) - 1; cell >= 64; --cell) cell_indices.push_back(cell);
  const Elements selection = mesh.select_cells(cell_indices);
  selection.check();
  ASSERT_EQ(selection.size(), piece.size());
  for (size_t cell = 0; cell < piece.size(); ++cell)
    EXPECT_EQ(Element(selection, piece.size() - 1 - cell).centroid(), Element(piece, cell).centroid());
}

TEST(Polyhedra, AreRejectedIfCorrupt) {
  const Elements original = make_random_polyhedra(2);
  const auto corrupt_first_stream = [&](int index, int value) {
    Elements mesh = original;
    mesh.face_streams.items[index] = value;
    return capture_cell_mesh_error(mesh);
  };
  EXPECT_THAT(corrupt_first_stream(0, 2), HasSubstr("a face of cell 0 has 2 corners"));
  EXPECT_THAT(corrupt_first_stream(0, 999), HasSubstr("the face list of cell 0 is truncated"));
  EXPECT_THAT(corrupt_first_stream(1, 500), HasSubstr("references corner 500"));
  EXPECT_THAT(corrupt_first_stream(1, 9), HasSubstr("cell 0 is not closed"));

  Elements mesh = original;
  mesh.add_cell(original, 0);
  EXPECT_THAT(capture_cell_mesh_error(mesh), HasSubstr("overlap"));

  CsrArray faces;
  for (int face = 0; face <= kMaxFaceCount; ++face) faces.add(std::array{0, 1, 2});
  EXPECT_THAT(capture_error_message([&] { mesh.add_polyhedron(faces); }), HasSubstr("has 1001 faces"));
}

TEST(Polyhedra, DoNotHideCorruptHexahedra) {
  const Elements original = make_random_polyhedra(3);
  for (size_t cell = 0; cell < original.size(); ++cell) {
    if (!original.get_face_stream(cell).empty()) continue;
    Elements mesh = original;
    const int offset = mesh.corners.offsets[cell];
    std::swap(mesh.corners.items[offset + 2], mesh.corners.items[offset + 3]);
    EXPECT_THAT(capture_cell_mesh_error(mesh), HasSubstr(fmt::format("cell {} is twisted", cell)));
  }
}

TEST(Polyhedra, AllowTwistedHexahedraThatFitTheirNeighbours) {
  Elements hexahedra = make_jittered_hexahedra(0, 0);
  // Cell 7 is interior, and is in no group.
  Point& first = hexahedra.points[hexahedra.corners[7][6]];
  Point& second = hexahedra.points[hexahedra.corners[7][7]];
  first[0] -= 0.2;
  second[0] += 0.2;
  EXPECT_THAT(capture_cell_mesh_error(hexahedra), HasSubstr("is twisted"));
  EXPECT_EQ(capture_cell_mesh_error(agglomerate_cells(hexahedra, make_cell_groups(0), 0)), "");
}

TEST(FaceGeometry, HasTheAreaCentroidOfAConcaveFace) {
  const std::vector<Point> points{{0, 0, 1}, {1, 0, 1}, {3, 0, 1}, {3, 1, 1}, {1, 1, 1}, {1, 3, 1}, {0, 3, 1}};
  const auto [centre, area_normal] = compute_face_geometry(points, std::array{0, 1, 2, 3, 4, 5, 6});
  EXPECT_THAT(centre, Pointwise(DoubleNear(1e-14), Point{1.1, 1.1, 1}));
  EXPECT_EQ(area_normal, (Point{0, 0, 5}));
}

TEST(RepeatedCorners, GiveTheCellsThatRemain) {
  // Point 8 coincides with point 7.
  const std::vector<Point> points{{0, 0, 0}, {1, 0, 0},      {0, 1, 0}, {0, 0, 1}, {1, 0, 1},
                                  {0, 1, 1}, {0.5, -3, 0.5}, {0, 0, 3}, {0, 0, 3}};
  Elements elements{3, points, {}};
  elements.corners.add(std::array{0, 1, 2, 2, 3, 4, 5, 5});
  elements.corners.add(std::array{0, 1, 4, 3, 6, 6, 6, 6});
  elements.corners.add(std::array{3, 5, 4, 7, 8, 7});
  const SortedMesh sorted = sort_cell_mesh(elements);
  for (size_t node = 0; node < 3; ++node)
    EXPECT_NEAR(sorted.mesh.volume(node), (std::array{0.5, 1.0, 1.0 / 3}[sorted.order[node]]), 1e-14);
  EXPECT_EQ(list_adjacent_cells(sorted), (CellPairs{{0, 1}, {1, 0}, {0, 2}, {2, 0}}));
  EXPECT_EQ(sorted.mesh.unstructured->boundary_faces.size(), 3 + 4 + 3);

  Elements quads{2, {{0, 0, 0}, {1, 0, 0}, {1, 1, 0}, {0, 1, 0}}, {}};
  quads.corners.add(std::array{0, 1, 2, 2});
  quads.corners.add(std::array{0, 2, 3, 0});
  EXPECT_EQ(sort_cell_mesh(quads).mesh.unstructured->volumes, (std::vector{0.5, 0.5}));
  EXPECT_EQ(make_sorted_unstructured(quads, NodeKind::points, false).mesh.build_graph().edges(), 2 * 5);
  quads.corners.items = {0, 1, 2, 2, 0, 2, 0, 3};
  EXPECT_THAT(capture_cell_mesh_error(quads), HasSubstr("cell 1 has collapsed"));
  quads.corners.items = {0, 1, 2, 2, 3, 3, 3, 3};
  EXPECT_THAT(capture_cell_mesh_error(quads), HasSubstr("cell 1 has collapsed"));
}

/// Returns a column of quads of width 1 with unshared points. Each entry of `rows` is the y range of one quad.
Elements make_quad_column(const std::vector<std::array<double, 2>>& rows) {
  Elements mesh;
  for (const auto [bottom, top] : rows) {
    const auto first = static_cast<int>(mesh.points.size());
    mesh.points.insert(mesh.points.end(), {{0, bottom, 0}, {1, bottom, 0}, {1, top, 0}, {0, top, 0}});
    mesh.corners.add(std::array{first, first + 1, first + 2, first + 3});
  }
  return mesh;
}

TEST(PatchFaces, SeparateOnlyTheCellsAtABaffle) {
  const Elements mesh = make_quad_column({{0, 1}, {1, 1.0001}, {1.0001, 2}});
  EXPECT_EQ(list_adjacent_cells(sort_cell_mesh(mesh)).size(), 4);
  const SortedMesh sorted = sort_cell_mesh(mesh, std::vector{Point{0.5, 1.000001, 0}});
  EXPECT_EQ(list_adjacent_cells(sorted), (CellPairs{{1, 2}, {2, 1}}));
  EXPECT_EQ(sorted.mesh.unstructured->boundary_faces.size(), 10);
  EXPECT_EQ(sorted.mesh.unstructured->patch_face_centres, (std::vector{Point{0.5, 1, 0}}));
}

TEST(PatchFaces, MayPenetrateCellsWithoutSelectingTheirInteriorFaces) {
  const Elements mesh = make_quad_column({{0, 1}, {1, 2}, {1.05, 3}});
  EXPECT_THAT(capture_cell_mesh_error(mesh), HasSubstr("cells 1 and 2 overlap"));
  const std::vector<Point> centres{{0.5, 2, 0}, {0.5, 1.05, 0}, {0, 1.5, 0}, {1, 1.5, 0}, {0, 2.025, 0}, {1, 2.025, 0}};
  EXPECT_EQ(list_adjacent_cells(sort_cell_mesh(mesh, centres)), (CellPairs{{0, 1}, {1, 0}}));
}

TEST(Polyhedra, AllowOverlapsOnlyAtTheBoundary) {
  const auto add_shifted_copy = [](Elements mesh, const Point& offset) {
    Elements copy = make_jittered_hexahedra(0.04, 5);
    for (Point& point : copy.points) point = point + offset;
    mesh.append(copy);
    return mesh;
  };
  EXPECT_THAT(capture_cell_mesh_error(add_shifted_copy(make_jittered_hexahedra(0.04, 4), {0.9, 0, 0})),
              HasSubstr("overlap"));
  EXPECT_EQ(capture_cell_mesh_error(add_shifted_copy(make_random_polyhedra(4), {0.9, 0, 0})), "");
  EXPECT_THAT(capture_cell_mesh_error(add_shifted_copy(make_random_polyhedra(4), {0.6, 0, 0})), HasSubstr("overlap"));
}

}  // namespace
}  // namespace gnnengine::test
