// Tests the conversion of a solver's mesh, patches and fields to a frame.
#include "io/dataset/file_mesh.hpp"

#include <random>

#include "io/dataset/data_set_writer.hpp"
#include "io/vtk/swap_axes.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;

/// Returns the right-handed axes with a random orientation, or for `seed` < 3 the cyclic permutation `seed`.
FileTransform make_rigid_motion(unsigned seed) {
  FileTransform motion{.origin = {0.5, -1, 2}};
  std::ranges::rotate(motion.axes, motion.axes.begin() + seed % 3);
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal;
  const auto to_unit_vector = [](const Point& vector) { return 1 / compute_length(vector) * vector; };
  if (seed < 3) return motion;
  const Point x_axis = to_unit_vector({normal(generator), normal(generator), normal(generator)});
  const Point y_axis = to_unit_vector(cross(x_axis, {normal(generator), normal(generator), normal(generator)}));
  motion.axes = {x_axis, y_axis, cross(x_axis, y_axis)};
  return motion;
}

Point round_to_float32(const Point& point) {
  Point rounded{};
  std::ranges::transform(point, rounded.begin(), [](double value) { return static_cast<float>(value); });
  return rounded;
}

/// A layer of 3 x 2 hexahedra on [0, 3] x [0, 2 * `cell_height`], with the half thickness `offset` + `slope` * y.
struct HexahedronLayer {
  double offset = 0.05;
  double slope = 0;
  double cell_height = 0.5;
  FileTransform motion = {};

  Point get_point(double x, double row, double side) const {
    const double y = row * cell_height;
    return round_to_float32(motion.to_file_point({x, y, side * (offset + slope * y)}));
  }

  /// The pressure is the cell index, and the velocity is (1, 2, `swirl`) before the motion.
  FileMesh make_file(double swirl = 0) const {
    FileMesh file{.elements = {3, {}, {}}, .cell_fields = {{{"U", Role::none, 3}, {}}, {{"p"}, {0, 1, 2, 3, 4, 5}}}};
    for (const int side : {-1, 1}) {
      for (int row = 0; row < 3; ++row) {
        for (int column = 0; column < 4; ++column) file.elements.points.push_back(get_point(column, row, side));
      }
    }
    const Point velocity = round_to_float32(motion.to_file_vector({1, 2, swirl}));
    for (const int i : {0, 1, 2, 4, 5, 6}) {
      file.elements.corners.add(std::array{i, i + 1, i + 5, i + 4, i + 12, i + 13, i + 17, i + 16});
      std::ranges::copy(velocity, std::back_inserter(file.cell_fields[0].values));
    }
    return file;
  }

  /// The top side, from right to left, with reversed normals. The velocity is (index, 0, `swirl`) before the motion.
  Patch make_lid(double swirl = 0) const {
    Patch patch{"lid", PatchType::wall, {}, {}, {{"U", ConditionType::dirichlet, "fixedValue"}}};
    for (int index = 0; index < 3; ++index) {
      patch.faces.push_back({-1, get_point(2.5 - index, 2, 0), motion.to_file_vector({0, -0.1, 0})});
      std::ranges::copy(motion.to_file_vector({1.0 * index, 0, swirl}), std::back_inserter(patch.conditions[0].values));
    }
    return patch;
  }

  Patch make_front(PatchType type) const { return {"front", type, {}, {{-1, get_point(0.5, 1.5, 1), motion.axes[2]}}}; }
};

Frame build_single_frame(FileMesh file, std::vector<Patch> patches = {}, const ImportOptions& import_options = {}) {
  file.patches = std::move(patches);
  return FrameBuilder(import_options).build_frame(std::move(file));
}

Point get_file_velocity(const Frame& frame, std::span<const double> planar, const std::vector<double>* swirl,
                        size_t row) {
  return frame.file_transform.to_file_vector(
      {planar[2 * row], planar[2 * row + 1], swirl != nullptr ? (*swirl)[row] : 0});
}

TEST(FrameBuilder, ReducesSlabsAndWedgesOfAnyOrientation) {
  for (unsigned seed = 0; seed < 48; ++seed) {
    SCOPED_TRACE(seed);
    const bool is_wedge = seed % 2 == 1;
    const double swirl = seed / 2 % 2 * 0.5;
    const HexahedronLayer layer{is_wedge ? 0 : 0.05, is_wedge ? 0.04 : 0, 0.5, make_rigid_motion(seed / 8)};
    std::vector patches{layer.make_lid(swirl)};
    if (seed / 4 % 2 == 1) patches.push_back(layer.make_front(is_wedge ? PatchType::wedge : PatchType::empty));
    const Frame frame = build_single_frame(layer.make_file(swirl), patches);

    ASSERT_EQ(frame.domain.dimensions, 2);
    EXPECT_EQ(frame.domain.axisymmetric, is_wedge);
    EXPECT_NEAR(frame.file_transform.thickness, 2 * layer.offset, 1e-5);
    EXPECT_NEAR(frame.file_transform.wedge_angle, 2 * std::atan(layer.slope), 1e-5);
    if (is_wedge) {
      EXPECT_EQ(frame.domain.lower[1], 0);
    }
    const Field* swirl_field = frame.find(FieldSpec{"U.z"});
    ASSERT_EQ(swirl_field != nullptr, swirl != 0);
    for (int cell = 0; cell < 6; ++cell) {
      const int node = frame.unstructured->source_nodes[cell];
      const int row = cell / 3;
      EXPECT_EQ(frame.find(Role::pressure)->values[node], cell);
      EXPECT_THAT(frame.file_transform.to_file_point(frame.centre(node)),
                  Pointwise(DoubleNear(1e-4), layer.get_point(cell % 3 + 0.5, row + 0.5, 0)));
      EXPECT_THAT(get_file_velocity(frame, frame.find(Role::velocity)->values,
                                    swirl_field != nullptr ? &swirl_field->values : nullptr, node),
                  Pointwise(DoubleNear(1e-4), layer.motion.to_file_vector({1, 2, swirl})));
    }
    ASSERT_EQ(frame.patches.size(), 1);
    const Patch& lid = frame.patches[0];
    ASSERT_EQ(lid.conditions.size(), swirl != 0 ? 2 : 1);
    for (int index = 0; index < 3; ++index) {
      EXPECT_EQ(lid.faces[index].node, frame.unstructured->source_nodes[5 - index]);
      EXPECT_THAT(frame.file_transform.to_file_vector(lid.faces[index].area_normal),
                  Pointwise(DoubleNear(1e-3), (is_wedge ? 2 * std::numbers::pi : 1) * layer.motion.axes[1]));
      EXPECT_THAT(
          get_file_velocity(frame, lid.conditions[0].values, swirl != 0 ? &lid.conditions[1].values : nullptr, index),
          Pointwise(DoubleNear(1e-4), layer.motion.to_file_vector({1.0 * index, 0, swirl})));
    }
  }
}

TEST(FrameBuilder, RotatesTensorsOfASlabThatIsThinAlongX) {
  FileMesh file = HexahedronLayer{.motion = make_rigid_motion(1)}.make_file();
  file.cell_fields = {{{"full", Role::none, 9}, {}}, {{"symmetric", Role::none, 6}, {}}};
  for (Field& field : file.cell_fields) {
    for (int index = 0; index < 6 * field.components; ++index) field.values.push_back(index % field.components);
  }
  const Frame frame = build_single_frame(file);
  EXPECT_THAT(std::vector(frame.fields[0].values.begin(), frame.fields[0].values.begin() + 9),
              ElementsAre(4, 5, 3, 7, 8, 6, 1, 2, 0));
  EXPECT_THAT(std::vector(frame.fields[1].values.begin(), frame.fields[1].values.begin() + 6),
              ElementsAre(1, 2, 0, 4, 5, 3));
}

TEST(FrameBuilder, KeepsThreeDimensionsIfTheFlowMayHaveThem) {
  const HexahedronLayer layer;
  EXPECT_EQ(build_single_frame(layer.make_file(), {layer.make_front(PatchType::unknown)}).domain.dimensions, 2);
  EXPECT_EQ(build_single_frame(layer.make_file(), {layer.make_front(PatchType::wall)}).domain.dimensions, 3);
  const Frame kept = build_single_frame(layer.make_file(), {layer.make_front(PatchType::empty)}, {.keep_3d = true});
  EXPECT_EQ(kept.domain.dimensions, 3);
  EXPECT_EQ(kept.patches.at(0).type, PatchType::symmetry);

  FileMesh point_data{.elements = layer.make_file().elements, .point_fields = {{{"p"}, std::vector<double>(24)}}};
  EXPECT_EQ(build_single_frame(point_data).domain.dimensions, 3);
  FileMesh bent = layer.make_file();
  bent.elements.points[17][2] += 0.01;
  EXPECT_EQ(build_single_frame(bent).domain.dimensions, 3);
  EXPECT_THAT(capture_error_message([&] { build_single_frame(bent, {layer.make_front(PatchType::empty)}); }),
              HasSubstr("patch 'front' is of type empty, but the mesh is not one layer"));
}

TEST(FrameBuilder, MakesAQuadtreeOnlyOfCubesWithoutPatches) {
  const HexahedronLayer cubes{.offset = 0.5, .cell_height = 1};
  const Frame tree = build_single_frame(cubes.make_file());
  EXPECT_EQ(tree.node_kind(), NodeKind::tree);
  EXPECT_EQ(tree.domain.dimensions, 2);
  EXPECT_EQ(build_single_frame(cubes.make_file(), {cubes.make_lid()}).node_kind(), NodeKind::cells);
  EXPECT_EQ(build_single_frame(HexahedronLayer{.cell_height = 1}.make_file()).node_kind(), NodeKind::cells);
  EXPECT_EQ(build_single_frame(cubes.make_file(), {cubes.make_front(PatchType::unknown)}, {.skip_boundary_files = true})
                .node_kind(),
            NodeKind::tree);
}

TEST(FrameBuilder, AddsASwirlFieldForARotatingWall) {
  const HexahedronLayer layer;
  const Frame frame = build_single_frame(layer.make_file(), {layer.make_lid(3)});
  ASSERT_NE(frame.find(FieldSpec{"U.z"}), nullptr);
  EXPECT_THAT(frame.patches[0].conditions.at(1).values, ElementsAre(3, 3, 3));
}

TEST(FrameBuilder, AssignsEachSideOfABaffleByItsNormal) {
  const HexahedronLayer layer;
  const Point centre = layer.get_point(1, 0.5, 0);
  const Frame frame = build_single_frame(layer.make_file(), {{"a", PatchType::wall, {}, {{-1, centre, {-1, 0, 0}}}},
                                                             {"b", PatchType::wall, {}, {{-1, centre, {1, 0, 0}}}}});
  EXPECT_EQ(frame.patches[0].faces[0].node, frame.unstructured->source_nodes[1]);
  EXPECT_EQ(frame.patches[1].faces[0].node, frame.unstructured->source_nodes[0]);
}

TEST(FrameBuilder, RejectsInvalidPatches) {
  const HexahedronLayer layer;
  const auto capture_patch_error = [&](const std::function<void(Patch&)>& modify) {
    Patch lid = layer.make_lid();
    modify(lid);
    return capture_error_message([&] { build_single_frame(layer.make_file(), {lid}); });
  };
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.faces[0].centre[1] += 0.4; }), HasSubstr("not a boundary face"));
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.faces[0] = lid.faces[1]; }),
              HasSubstr("already in patch 'lid'"));
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.faces[0].centre[0] = NAN; }), HasSubstr("not finite"));
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.conditions[0].values.resize(3); }), HasSubstr("has 3 values"));
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.conditions[0].values[0] = NAN; }), HasSubstr("nan on patch"));
  EXPECT_THAT(capture_patch_error([](Patch& lid) { lid.type = PatchType::periodic; }), HasSubstr("neighbour"));
}

TEST(FileMesh, MergesPatchesOfOneNameAndSwapsTheirAxes) {
  const auto make_part = [](double x, std::vector<double> gradient) {
    return FileMesh{.patches = {{"a",
                                 PatchType::generic,
                                 {},
                                 {{-1, {x, 7, 0}, {0, 1, 0}}},
                                 {{"U", ConditionType::neumann, "", std::move(gradient)}}}}};
  };
  FileMesh file = make_part(1, {});
  file.append(make_part(2, {1, 2, 3}));
  vtk::swap_axes(file, 1);
  ASSERT_EQ(file.patches.size(), 1);
  EXPECT_THAT(file.patches[0].faces,
              ElementsAre(BoundaryFace{-1, {7, 1, 0}, {1, 0, 0}}, BoundaryFace{-1, {7, 2, 0}, {1, 0, 0}}));
  EXPECT_THAT(file.patches[0].conditions[0].values, ElementsAre(0, 0, 0, 2, 1, 3));
  EXPECT_THAT(capture_error_message([&] { file.append(make_part(3, {1})); }), HasSubstr("3 and 1 components"));
}

TEST(DataSet, PreservesPatchesAndTheFileTransformWhenARunIsExtended) {
  const TemporaryDirectory directory;
  const HexahedronLayer wedge{0, 0.04, 0.5, make_rigid_motion(5)};
  std::vector<Frame> frames;
  for (const double swirl : {1, 1, 2, 2}) {
    Patch lid = wedge.make_lid(swirl);
    lid.conditions.push_back({"without_field", ConditionType::computed, "nutkWallFunction"});
    frames.push_back(build_single_frame(wedge.make_file(), {lid}));
    frames.back().time = static_cast<double>(frames.size());
  }
  {
    DataSetWriter writer(directory / "data.h5");
    for (const Frame& frame : std::span(frames).first(3)) writer.add(frame);
    writer.end_run({"run"});
  }
  {
    const RunInfo run = DataSet(directory / "data.h5").runs()[0];
    DataSetWriter writer(directory / "data.h5", DataSetWriter::Mode::append);
    writer.reopen_run(run);
    writer.add(frames[3]);
    writer.end_run(run);
  }
  const DataSet data(directory / "data.h5");
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame frame = data.read_frame(data.runs()[0], index);
    EXPECT_EQ(frame.patches, frames[index].patches);
    EXPECT_EQ(frame.file_transform, frames[index].file_transform);
  }
  const hdf5::Object stored = hdf5::Object::open(directory / "data.h5")["runs/run/frames"];
  EXPECT_TRUE(stored["0/conditions/lid"].is_same_object(stored["1/conditions/lid"]));
  EXPECT_TRUE(stored["0/conditions/lid/without_field"].is_same_object(stored["3/conditions/lid/without_field"]));
}

}  // namespace
}  // namespace gnnengine::test
