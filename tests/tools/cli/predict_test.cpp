// Tests gnnengine-predict.
#include "tests/support/command_fixture.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST_F(Commands, PredictFromInitialFrameWithoutConfig) {
  assert_command_succeeds("gnnengine-train --data data-set-v1.h5 --minutes 0.005 --out run" + small_model_flags);
  fs::create_directory(directory / "started");
  for (const std::string name : {"snapshot-1.vtk", "snapshot-1.1.vtk", "snapshot-1.2.vtk"})
    fs::copy(get_example_run_path("valid/valid-01/" + name), directory / "started");
  directory.write("started/snapshot-1.3.vtk", "frames after the end time are not read");
  assert_command_fails("gnnengine-predict --model run/model.h5 --from started --steps 2 --out spray",
                       "its design lacks");
  fs::copy(get_example_run_path("valid/valid-01/design.toml"), directory / "started");
  assert_command_succeeds("gnnengine-predict --model run/model.h5 --from started --steps 2 --out spray");
  EXPECT_NEAR(read_frames("spray/started").back().time, 1.2, 1e-9);
  assert_command_fails("gnnengine-predict --model run/model.h5 --design mine.toml --out spray",
                       "run/model.h5: the model has no shape family");
  assert_command_fails("gnnengine-predict --model run/model.h5 --from started --out . --overwrite",
                       "contains other files");
}

// A corrupt run is reported before any rollout starts.
TEST_F(Commands, PredictReadsAllRunsBeforeOpeningDevice) {
  fs::create_directories(directory / "started/a");
  fs::copy(get_example_run_path("valid/valid-01/snapshot-1.vtk"), directory / "started/a");
  fs::create_directories(directory / "started/b");
  directory.write("started/b/snapshot-1.vtk", "# vtk DataFile Version 2.0\n");
  const std::string command = "gnnengine-predict --model model-v1.h5 --from started --out spray";
  assert_command_fails(command, "started/b/snapshot-1.vtk");
  EXPECT_THAT(run_command(command).errors, testing::Not(HasSubstr("device:")));
}

TEST_F(Commands, PredictOnDirectoryMatchesSingleRuns) {
  const std::string predict = "gnnengine-predict --model model-v1.h5 --device cpu --steps 2 ";
  assert_command_succeeds(predict + "--from runs/train --threads 2 --out together");
  for (const std::string name : {"train-05", "train-39"}) {
    assert_command_succeeds(fmt::format("{}--from runs/train/{} --threads 1 --out alone", predict, name));
    EXPECT_EQ(std::distance(fs::directory_iterator(directory / "together" / name), {}), 4);
    const std::string last = name + "/predicted-0002.vtu";
    EXPECT_TRUE(read_file_contents(directory / "together" / last) == read_file_contents(directory / "alone" / last))
        << name;
  }
}

TEST_F(Commands, PredictOnDesignTableIsAtomic) {
  const std::string table =
      "name,note,p1,p2,w,weight_upper,weight_lower\nusual,,0.1,-0.1,1,1,1\nwide,,0.1,-0.1,1.9,1,1\n";
  directory.write("crossed.csv", table + "crossed,,0.1,-0.1,-1,1,1\n");
  assert_command_fails("gnnengine-predict --model model-v1.h5 --designs crossed.csv --out a/b",
                       "crossed.csv: row 4: the walls cross");
  directory.write("d.csv", table);
  const CommandResult result = run_command("gnnengine-predict --model model-v1.h5 --designs d.csv --out spray");
  EXPECT_EQ(result.out, "spray/usual/usual.pvd\nspray/wide/wide.pvd\n");
  EXPECT_THAT(result.errors, HasSubstr("wide: w = 1.9 lies outside the range 0.5 to 1.5"));
  EXPECT_THAT(read_file_contents(directory / "spray/wide/WARNINGS.txt"), HasSubstr("w = 1.9 lies outside"));
  EXPECT_FALSE(fs::exists(directory / "spray/usual/WARNINGS.txt"));
  assert_command_succeeds("gnnengine-predict --model model-v1.h5 --designs d.csv --out spray --overwrite");
}

}  // namespace
}  // namespace gnnengine::test
