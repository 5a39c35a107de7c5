// Tests data set files and the staging of output files.
#include "io/dataset/data_set_writer.hpp"
#include "io/util/files.hpp"
#include "tests/support/support.hpp"
#include "tests/support/vtk_support.hpp"

namespace gnnengine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST(DataSet, BuildsSharedMeshOnlyOnce) {
  const TemporaryDirectory directory;
  {
    DataSetWriter writer(directory / "data.h5");
    for (const auto& [name, seed] : {std::pair{"a", 1}, {"b", 2}, {"c", 1}}) {
      writer.add({make_sorted_unstructured(make_graded_triangles(6, seed), NodeKind::cells, false).mesh, 0, {}});
      writer.end_run({name});
    }
  }
  const DataSet data(directory / "data.h5");
  std::vector<std::shared_ptr<const Unstructured>> meshes;
  for (const RunInfo& run : data.runs()) meshes.push_back(data.read_frame(run, 0).unstructured);
  EXPECT_NE(meshes[0], meshes[1]);
  EXPECT_EQ(meshes[0], meshes[2]);
}

TEST(DataSet, PreservesCellsAndValuesOfEachFrame) {
  const TemporaryDirectory directory;
  const vtk::RunSource run = vtk::find_runs(get_example_run_path("train/train-39")).front();
  const std::vector<Frame> frames = read_run_frames(run.path);
  {
    DataSetWriter writer(directory / "d.h5");
    for (const Frame& frame : frames) writer.add(frame);
    writer.end_run({"run", run.load_design().values});
  }
  const DataSet data(directory / "d.h5");
  const RunInfo& info = data.runs().at(0);
  EXPECT_EQ(info.design, run.load_design().values);
  EXPECT_FALSE(info.has_graph);
  ASSERT_EQ(info.times.size(), 26);
  for (size_t index = 0; index < frames.size(); ++index) {
    const Frame frame = data.read_frame(info, index);
    EXPECT_EQ(frame.time, frames[index].time);
    EXPECT_EQ(frame.cells, frames[index].cells);
    for (const Field& field : frames[index].fields) EXPECT_EQ(frame.find(field.role)->values, field.values);
  }
}

TEST(StagedOutput, CleansUpIfUncommittedAndKeepsBothFilesOnConflict) {
  const TemporaryDirectory directory;
  {
    const StagedOutput uncommitted(directory / "new/deep/out", StagedOutput::Kind::directory, false);
  }
  EXPECT_TRUE(fs::is_empty(directory.path()));

  StagedOutput output(directory / "out", StagedOutput::Kind::file, false);
  directory.write(fs::relative(output.path(), directory.path()), "ours");
  directory.write("out", "theirs");
  EXPECT_THAT(capture_error_message([&] { output.commit(); }), HasSubstr("its result is kept as"));
  EXPECT_EQ(read_file_contents(directory / "out"), "theirs");
  EXPECT_EQ(read_file_contents(output.path()), "ours");
}

}  // namespace
}  // namespace gnnengine::test
