// Tests the behaviour that all commands share, and gnnengine-bench.
#include <sstream>
#include "core/optim/adam.hpp"
#include "tests/support/command_fixture.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

TEST_F(Commands, ImportTrainAndPredictEndToEnd) {
  EXPECT_EQ(assert_command_succeeds("gnnengine-import runs/train/train-39 runs/train/train-27/ --out sets/train.h5"),
            "sets/train.h5: 2 runs, 52 frames\n");
  assert_command_succeeds("gnnengine-import runs/valid --out valid.h5");
  EXPECT_THAT(assert_command_succeeds(
                  "gnnengine-train --data sets/train.h5 --valid valid.h5 --config nozzle.toml --steps 30 --out run" +
                  small_model_flags),
              HasSubstr("no change"));
  EXPECT_EQ(assert_command_succeeds("gnnengine-predict --model run/model.h5 --design mine.toml --out spray"),
            "spray/mine/mine.pvd\n");
  const std::vector<Frame> frames = read_frames("spray/mine/mine.pvd");
  ASSERT_EQ(frames.size(), 26);
  EXPECT_NEAR(frames.back().time, 2.5, 1e-9);
  EXPECT_EQ(describe_fields(frames[0].get_state_fields()), "u, p, f");
  EXPECT_NE(frames[0].find(Role::volume_fraction)->values, frames[25].find(Role::volume_fraction)->values);
}

TEST_F(Commands, OverwriteOnlyWithOverwriteFlag) {
  for (const std::string& command :
       {std::string("gnnengine-import runs/valid --out d.h5"),
        "gnnengine-train --data data-set-v1.h5 --steps 2 --out run" + small_model_flags,
        std::string("gnnengine-predict --model model-v1.h5 --design mine.toml --out spray")}) {
    assert_command_succeeds(command);
    assert_command_fails(command, "pass --overwrite");
    assert_command_succeeds(command + " --overwrite");
  }
  assert_command_succeeds("gnnengine-predict --model model-v1.h5 --design mine.toml --out spray --overwrite --steps 1");
  EXPECT_FALSE(fs::exists(directory / "spray/mine/predicted-0002.vtu"));
}

TEST_F(Commands, RejectInvalidInputWithOneLineErrorAndNoOutput) {
  const std::string frame = read_file_contents(get_example_run_path("valid/valid-01/snapshot-0.vtk"));
  directory.write("cut/s-0.vtk", frame);
  directory.write("cut/s-1.vtk", frame.substr(0, frame.size() - 100));
  directory.write("text/s-0.vtk", "hello\n");
  directory.write("cut.h5", read_file_contents(directory / "data-set-v1.h5").substr(0, 20'000));
  directory.write("bad.toml", "[model]\nwidth = -1\n");
  directory.write("earlier.h5", "an earlier result");
  assert_command_fails("gnnengine-import nowhere --out o/d.h5", "nowhere: no such file or directory");
  assert_command_fails("gnnengine-import cut --out earlier.h5 --overwrite", "cut/s-1.vtk: corrupt, truncated");
  assert_command_fails("gnnengine-import text --out d.h5", "text/s-0.vtk: corrupt, truncated or not a VTK file");
  assert_command_fails("gnnengine-import mine.toml --out d.h5", "mine.toml: not a run");
  assert_command_fails("gnnengine-import runs/valid --out mine.toml/d.h5", "mine.toml/d.h5: cannot be written");
  assert_command_fails("gnnengine-train --data nowhere.h5 --out o",
                       "nowhere.h5: cannot be read (No such file or directory)");
  assert_command_fails("gnnengine-train --data cut.h5 --out o", "cut.h5: cannot be opened (truncated file");
  assert_command_fails("gnnengine-train --data mine.toml --out o", "mine.toml: not an HDF5 file");
  assert_command_fails("gnnengine-train --data model-v1.h5 --out o",
                       "model-v1.h5: expected a gnnengine data set, got a gnnengine model");
  assert_command_fails("gnnengine-train --data data-set-v1.h5 --config bad.toml --out o",
                       "bad.toml:2: model.width must be from");
  assert_command_fails("gnnengine-train --data data-set-v1.h5 --device cuda:99 --out o", "cuda:99: ");
  assert_command_fails("gnnengine-train --data data-set-v1.h5 --device gpu --out o",
                       "must be auto, cpu, cuda or cuda:N");
  assert_command_fails("gnnengine-train --data data-set-v1.h5 --steps 1 --minutes 1 --out o", "excludes");
  assert_command_fails("gnnengine-train --data data-set-v1.h5 --minutes nan --out o", "--minutes");
  assert_command_fails("gnnengine-predict --model data-set-v1.h5 --design mine.toml --out o",
                       "expected a gnnengine model, got a gnnengine data set");
  assert_command_fails("gnnengine-predict --model model-v1.h5 --design nozzle.toml --out o", "nozzle.toml");
  assert_command_fails("gnnengine-eval --model model-v1.h5 --data cut.h5", "cut.h5: cannot be opened");
  assert_command_fails("gnnengine-eval --model model-v1.h5 --data data-set-v1.h5 --baseline mine.toml",
                       "mine.toml: not an HDF5");
  assert_command_fails("gnnengine-bench --verify model-v1.h5", "model-v1.h5: cannot open");
  assert_command_fails("gnnengine-bench --widht 3", "unknown argument --widht");
}

TEST_F(Commands, ReportWriteErrors) {
  assert_command_fails("ulimit -f 2000; gnnengine-import runs/valid --out d.h5", "d.h5: cannot write");
  assert_command_fails("ulimit -f 20; gnnengine-train --data data-set-v1.h5 --steps 1 --out run" + small_model_flags,
                       "run/checkpoint.h5: cannot write");
  assert_command_fails("ulimit -f 4; gnnengine-predict --model model-v1.h5 --design mine.toml --out spray",
                       "spray/mine: cannot be written");
}

TEST_F(Commands, HelpIncludesExample) {
  for (const std::string name : {"import", "inspect", "train", "predict", "eval", "design", "bench"}) {
    EXPECT_THAT(assert_command_succeeds(fmt::format("gnnengine-{} --help", name)),
                HasSubstr("Example:\n  gnnengine-" + name));
  }
}

TEST_F(Commands, BenchVerifyAcceptsParityFileAndRejectsModifiedResults) {
  fs::copy(get_source_path("tests/data/w32-relu-sum.h5"), directory / "parity.h5");
  std::string bytes = read_file_contents(directory / "parity.h5");
  const std::vector<double> losses = hdf5::Object::open(directory / "parity.h5")["adam_losses"].read<double>();
  const size_t byte_offset = bytes.find(std::string_view(reinterpret_cast<const char*>(losses.data()), sizeof(double)));
  ASSERT_NE(byte_offset, std::string::npos);
  bytes[byte_offset + 6] ^= 1;
  directory.write("modified.h5", bytes);
  const CommandResult result = run_command("gnnengine-bench --device cpu --verify parity.h5 modified.h5");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("worst Adam loss in parity.h5"));
  std::istringstream lines(result.out);
  int failure_count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.find("FAIL") == std::string::npos) continue;
    EXPECT_THAT(line, testing::EndsWith("in modified.h5"));
    ++failure_count;
  }
  EXPECT_GT(failure_count, 0);
}

TEST_F(Commands, BenchRunsEveryCase) {
  const std::string table = assert_command_succeeds(
      "gnnengine-bench --device cpu --nodes 300 --width 32 --blocks 1 --copies 2 --benchmark_min_time=0.001 "
      "--benchmark_format=json");
  for (const char* name :
       {"model/forward", "model/train_step", "kernel/fused_backward", "kernel/csr_build", "kernel/adam", "GFLOP/s"}) {
    EXPECT_THAT(table, HasSubstr(fmt::format("\"{}\"", name)));
  }
  EXPECT_THAT(table, testing::Not(HasSubstr("error")));
}

}  // namespace
}  // namespace gnnengine::test
