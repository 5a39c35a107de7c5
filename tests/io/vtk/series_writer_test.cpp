#include "io/vtk/series_writer.hpp"

#include "io/vtk/read_file.hpp"
#include "tests/support/polyhedra.hpp"

namespace gnnengine::test {
namespace {

/// Writes two frames in which each node has `channel_values`, and returns the second.
FileMesh write_and_read_frame(const Elements& elements, const FileTransform& transform,
                              const std::vector<FieldSpec>& fields, const std::vector<float>& channel_values) {
  ModelMesh mesh = make_unstructured_model_mesh(
      {make_sorted_unstructured(elements, NodeKind::cells, false).mesh, 0, {}}, kAllFarField);
  mesh.file_transform = transform;
  std::vector<float> state;
  for (size_t node = 0; node < mesh.size(); ++node)
    state.insert(state.end(), channel_values.begin(), channel_values.end());
  const TemporaryDirectory directory;
  vtk::SeriesWriter writer(directory.path(), "run", mesh, fields, "cs");
  writer.write_frame(0, state);
  writer.write_frame(1, state);
  return vtk::read_mesh_file(directory / "predicted-0001.vtu");
}

TEST(SeriesWriter, WritesPolyhedraUnchanged) {
  Elements elements = make_random_polyhedra(1);
  EXPECT_EQ(write_and_read_frame(elements, {}, {{"p", Role::pressure, 1}}, {1}).elements, elements);
  std::vector<int> reversed_order;
  for (int cell = static_cast<int>(elements.size()) - 1; cell >= 0; --cell) reversed_order.push_back(cell);
  elements = elements.select_cells(reversed_order);
  EXPECT_EQ(write_and_read_frame(elements, {}, {{"p", Role::pressure, 1}}, {1}).elements, elements);
}

TEST(SeriesWriter, WritesFileCoordinatesAndOmitsDerivedInputs) {
  const FileTransform transform{{{{0, 0, 1}, {1, 0, 0}, {0, 1, 0}}}, {10, 20, 30}};
  const Elements elements = make_graded_triangles(4, 1);
  const FileMesh file = write_and_read_frame(elements, transform,
                                             {{"U", Role::velocity, 2},
                                              {"U.z", Role::state, 1},
                                              {"wall/distance", Role::input, 1},
                                              {"B", Role::state, 3},
                                              {"R", Role::state, 6}},
                                             {1, 2, 3, -1, 4, 5, 6, 11, 22, 33, 12, 23, 13});
  EXPECT_EQ(file.elements.corners, elements.corners);
  for (size_t point = 0; point < elements.points.size(); ++point) {
    const auto [x, y, z] = elements.points[point];
    EXPECT_EQ(file.elements.points[point], (Point{10 + y, 20, 30 + x}));
  }
  const auto get_first_row = [](const Field& field) {
    return std::pair(field.name, std::vector(field.values.begin(), field.values.begin() + field.components));
  };
  using Rows = std::map<std::string, std::vector<double>>;
  Rows rows;
  for (const Field& field : file.cell_fields) rows.insert(get_first_row(field));
  rows.erase("marker");
  EXPECT_EQ(rows, (Rows{{"U", {2, 3, 1}}, {"B", {5, 6, 4}}, {"R", {22, 33, 11, 23, 13, 12}}, {"cs", {1}}}));

  const FileMesh without_swirl = write_and_read_frame(elements, transform, {{"U", Role::velocity, 2}}, {1, 2});
  EXPECT_EQ(get_first_row(without_swirl.cell_fields.at(0)).second, (std::vector<double>{2, 0, 1}));
}

}  // namespace
}  // namespace gnnengine::test
