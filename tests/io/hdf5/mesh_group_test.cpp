#include "io/hdf5/mesh_group.hpp"

#include "tests/support/polyhedra.hpp"

namespace gnnengine::test {
namespace {

using testing::HasSubstr;

TEST(MeshGroup, PreservesPolyhedraAndBaffles) {
  const Elements elements = make_random_polyhedra(1);
  const Element element(elements, 0);
  std::vector<Point> centres(element.face_count());
  for (int face = 0; face < element.face_count(); ++face)
    centres[face] = element.compute_face_centre(element.face(face));
  const Mesh joined = make_sorted_unstructured(elements, NodeKind::cells, false).mesh;
  const Mesh separated = make_sorted_unstructured(elements, NodeKind::cells, false, centres).mesh;
  ASSERT_LT(separated.build_graph().edges(), joined.build_graph().edges());

  const TemporaryDirectory directory;
  MeshCache cache;
  for (const Mesh& expected : {joined, separated}) {
    const hdf5::Object file = hdf5::Object::create(directory / "mesh.h5");
    write_mesh(file, expected);
    const Mesh actual = read_unstructured(file, false, cache).mesh;
    EXPECT_EQ(actual.unstructured->elements, expected.unstructured->elements);
    EXPECT_EQ(actual.unstructured->boundary_faces.size(), expected.unstructured->boundary_faces.size());
    EXPECT_EQ(actual.build_graph().senders, expected.build_graph().senders);
  }
}

TEST(MeshGroup, RejectsInvalidFaceArrays) {
  const Mesh mesh = make_sorted_unstructured(make_random_polyhedra(1), NodeKind::cells, false).mesh;
  const TemporaryDirectory directory;
  const auto capture_read_error = [&](const std::string& name, const auto& values, size_t column_count = 0) {
    const hdf5::Object file = hdf5::Object::create(directory / "mesh.h5");
    write_mesh(file, mesh);
    if (file.has(name)) file.remove(name);
    file.add_array(name, values, column_count);
    MeshCache cache;
    return capture_error_message([&] { read_unstructured(file, false, cache); });
  };
  std::vector<int> offsets = mesh.unstructured->elements.face_streams.offsets;
  offsets[1] = offsets.back() + 1;
  EXPECT_THAT(capture_read_error("face_offsets", offsets), HasSubstr("the face offsets must rise"));
  EXPECT_THAT(capture_read_error("face_offsets", std::vector<int>(100)), HasSubstr("face_offsets has 100 entries"));
  EXPECT_THAT(capture_read_error("faces", std::vector{3, 0, 1, 2}), HasSubstr("faces has 4 entries"));
  EXPECT_THAT(capture_read_error("patch_face_centres", std::vector{0.0, 0.0}, 2), HasSubstr("must have 3 columns"));
  EXPECT_THAT(capture_read_error("patch_face_centres", std::vector<double>{0, NAN, 0}, 3), HasSubstr("not finite"));
}

}  // namespace
}  // namespace gnnengine::test
