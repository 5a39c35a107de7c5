#include <numeric>

#include "core/base/random.hpp"
#include "io/vtk/series_writer.hpp"
#include "model/data/state_packing.hpp"
#include "tests/support/support.hpp"
#include "tests/support/vtk_support.hpp"

namespace gnnengine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Returns a legacy VTK file with two adjacent unit squares and the cell data `data`.
std::string make_two_cell_vtk(std::string_view data) {
  return fmt::format(
      "# vtk DataFile Version 2.0\ntitle\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 6 float\n"
      "0 0 0 1 0 0 2 0 0 0 1 0 1 1 0 2 1 0\nCELLS 2 10\n4 1 2 5 4\n4 0 1 4 3\nCELL_TYPES 2\n9 9\nCELL_DATA 2\n{}",
      data);
}

std::string format_scalars(std::string_view name, std::string_view values) {
  return fmt::format("SCALARS {} float\nLOOKUP_TABLE default\n{}\n", name, values);
}

std::vector<double> read_frame_times(const fs::path& path) {
  std::vector<double> times;
  for (const Frame& frame : read_run_frames(path)) times.push_back(frame.time);
  return times;
}

TEST(VtkFrames, HaveRolesByFieldNameAndCellsInMortonOrder) {
  const TemporaryDirectory directory;
  const fs::path file =
      directory.write("a.VTK", make_two_cell_vtk(format_scalars("U.x", "1 2") + format_scalars("U.y", "3 4") +
                                                 format_scalars("alpha", "1 0") + format_scalars("du/dx", "5 6")));
  const Frame frame = read_run_frames(file, {{"", "", "alpha"}}).at(0);
  EXPECT_EQ(describe_fields(frame.get_state_fields()), "u, alpha");
  EXPECT_THAT(pack_state(frame, frame.get_state_fields()), testing::ElementsAre(2, 4, 0, 1, 3, 1));
  EXPECT_EQ(frame.fields.size(), 3);
  EXPECT_THAT(capture_error_message([&] { read_run_frames(file, {{"speed"}}); }),
              HasSubstr("a.VTK: no field 'speed' for the velocity; its fields are: U.x"));
}

TEST(VtkFrames, RejectInvalidValuesOnlyInFluidCells) {
  const TemporaryDirectory directory;
  const auto capture_read_error = [&](const std::string& data) {
    return capture_error_message([&] { read_run_frames(directory.write("a.vtk", make_two_cell_vtk(data)), {}); });
  };
  EXPECT_EQ(capture_read_error(format_scalars("cs", "0 1") + format_scalars("p", "1e30 2")), "");
  EXPECT_THAT(capture_read_error(format_scalars("cs", "1 1") + format_scalars("p", "1e30 2")),
              HasSubstr("field 'p' is 1e+30 at (1.5, 0.5)"));
  EXPECT_THAT(capture_read_error(format_scalars("f", "7 0")), HasSubstr("is not a valid volume_fraction"));
  EXPECT_THAT(capture_read_error(format_scalars("p", "nan 2")), HasSubstr("a.vtk"));
  EXPECT_THAT(capture_read_error(format_scalars("T", "1 2")), HasSubstr("name them under [fields]"));
}

TEST(VtkRuns, ReadTimesFromFileNamesOrPvdCollection) {
  const TemporaryDirectory directory;
  const std::string frame = make_two_cell_vtk(format_scalars("p", "1 2"));
  for (const char* name : {"run2-10.vtk", "run2-9.vtk", "run2-9.5.vtk", "run2-1e-05.vtk"}) directory.write(name, frame);
  for (const char* name : {"._run2-3.vtk", "mesh.vtk", "log-4.txt"}) directory.write(name, "not a frame");
  EXPECT_THAT(read_frame_times(directory.path()), testing::ElementsAre(1e-5, 9, 9.5, 10));
  directory.write("run2-9.0.vtk", frame);
  EXPECT_THAT(capture_error_message([&] { read_frame_times(directory.path()); }), HasSubstr("the same time"));
  directory.write(
      "all.pvd",
      "<VTKFile><Collection><DataSet timestep='2' file='gone.vtk'/><DataSet timestep='0.5' file='run2-10.vtk'/>"
      "<DataSet timestep='2' file='run2-9.vtk'/></Collection></VTKFile>");
  EXPECT_THAT(read_frame_times(directory.path()), testing::ElementsAre(0.5, 2));
}

TEST(VtkRuns, FirstFrameReportsWhetherItsTimeIsFromTheFileName) {
  const TemporaryDirectory directory;
  vtk::FrameWorkers workers({}, 1);
  const auto is_from_file_name = [&] {
    return vtk::read_first_frame(vtk::find_runs(directory.path()).at(0), workers).time_is_from_file_name;
  };
  const std::string frame = make_two_cell_vtk(format_scalars("p", "1 2"));
  directory.write("s-3.vtk", frame);
  EXPECT_TRUE(is_from_file_name());
  directory.write("s.vtk.series", R"({"files": [{"name": "s-3.vtk", "time": 0.5}]})");
  EXPECT_FALSE(is_from_file_name());
  fs::remove(directory / "s.vtk.series");
  directory.write("s-3.vtk",
                  std::string(frame).insert(frame.find("POINTS"), "FIELD FieldData 1\nTimeValue 1 1 double\n0.5\n"));
  EXPECT_FALSE(is_from_file_name());
}

/// Expects a read error for truncations of `valid_file` that remove more than the final line break.
void expect_truncations_are_rejected(const fs::path& valid_file) {
  const TemporaryDirectory directory;
  const std::string bytes = read_file_contents(valid_file);
  const std::string name = "frame-2" + valid_file.extension().string();
  directory.write("frame-1" + valid_file.extension().string(), bytes);
  std::vector<size_t> lengths(60);
  for (size_t trial = 0; trial < lengths.size(); ++trial) lengths[trial] = derive_key(1, trial) % (bytes.size() - 1);
  for (const char* keyword : {"# vtk", "POINTS", "CELLS", "CELL_TYPES", "CELL_DATA", "SCALARS p", "SCALARS marker"}) {
    const size_t start = bytes.find(keyword);
    for (size_t extra = 0; start != std::string::npos && extra < 60; extra += 3) lengths.push_back(start + extra);
  }
  lengths.push_back(bytes.size() - 2);
  vtk::FrameWorkers workers({}, 1);
  for (const size_t length : lengths) {
    directory.write(name, std::string_view(bytes).substr(0, length));
    EXPECT_THAT(capture_error_message([&] { read_run_frames(directory.path(), workers); }), HasSubstr(name))
        << "truncated at " << length;
  }
}

TEST(VtkFrames, AreRejectedWhenTruncated) {
  expect_truncations_are_rejected(get_example_run_path("train/train-39/snapshot-0.1.vtk"));
}

TEST(VtkSeries, RoundTripAndAreRejectedWhenTruncated) {
  for (const int dimensions : {2, 3}) {
    Frame frame{{{dimensions, {1, 2, 0}, {3, 4, dimensions == 3 ? 2.0 : 0.0}, 2}, {}}, 0, {}};
    frame.cells = make_random_tree(frame.domain, 4, 1);
    const ModelMesh mesh = make_mesh(frame.domain, frame.cells, FrameGeometry(frame));
    const std::vector<FieldSpec> fields{{"u", Role::velocity, dimensions}, {"p", Role::pressure, 1}};
    std::vector<float> state(mesh.cells.size() * (dimensions + 1));
    std::iota(state.begin(), state.end(), 0.0F);
    const TemporaryDirectory directory;
    vtk::SeriesWriter writer(directory.path(), "a & <b>", mesh, fields, "cs");
    writer.write_frame(0.25, state);
    writer.finish();
    const Frame reloaded = read_run_frames(directory.path()).at(0);
    EXPECT_EQ(reloaded.time, 0.25);
    EXPECT_EQ(reloaded.cells, mesh.cells);
    EXPECT_EQ(pack_state(reloaded, fields), state);
    expect_truncations_are_rejected(directory / "predicted-0000.vtu");
  }
}

}  // namespace
}  // namespace gnnengine::test
