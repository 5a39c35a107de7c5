// A fixture that runs the commands through a shell in a temporary directory.
#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <map>

#include "tests/support/support.hpp"
#include "tests/support/vtk_support.hpp"

namespace gnnengine::test {

class Commands : public testing::Test {
 protected:
  struct CommandResult {
    int status;
    std::string out;
    std::string errors;
  };

  void SetUp() override {
    for (const char* name : {"data-set-v1.h5", "model-v1.h5"})
      std::filesystem::copy(get_source_path("tests/data") / name, directory / name);
    std::filesystem::copy(get_source_path("docs/examples/nozzle/nozzle.toml"), directory.path());
    std::filesystem::copy(get_example_run_path("valid/valid-01/design.toml"), directory / "mine.toml");
    std::filesystem::create_directory_symlink(get_example_run_path(""), directory / "runs");
  }

  CommandResult run_command(const std::string& command) const {
    const std::string shell_command =
        fmt::format("cd '{}' && export PATH='{}':\"$PATH\" && ({}) >'{}' 2>'{}'", directory.path().string(),
                    GNNENGINE_BIN_DIR, command, (log_directory / "out").string(), (log_directory / "errors").string());
    // NOLINTNEXTLINE(bugprone-command-processor): the tests use shell syntax.
    const int status = std::system(shell_command.c_str());
    return {WEXITSTATUS(status), read_file_contents(log_directory / "out"),
            read_file_contents(log_directory / "errors")};
  }

  std::string assert_command_succeeds(const std::string& command) const {
    const CommandResult result = run_command(command);
    EXPECT_EQ(result.status, 0) << command << '\n' << result.errors;
    return result.out;
  }

  std::map<std::filesystem::path, std::string> read_all_files() const {
    std::map<std::filesystem::path, std::string> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(directory.path()))
      files[entry.path()] = entry.is_regular_file() ? read_file_contents(entry.path()) : "";
    return files;
  }

  /// Expects that `command` fails, that standard error contains `cause`, and that no file is created or modified.
  void assert_command_fails(const std::string& command, const std::string& cause) const {
    const auto before = read_all_files();
    const CommandResult result = run_command(command);
    EXPECT_THAT(result.status, testing::AnyOf(1, 2)) << command;
    EXPECT_EQ(result.out, "") << command;
    EXPECT_THAT(result.errors,
                testing::MatchesRegex(
                    "((device:|damaged:|learning|the config sets|step|\\[)[^\n]*\n)*gnnengine-[a-z]+: [^\n]*\n"))
        << command;
    EXPECT_THAT(result.errors, testing::HasSubstr(cause)) << command;
    EXPECT_TRUE(read_all_files() == before) << command;
  }

  std::vector<Frame> read_frames(const std::string& path) const { return read_run_frames(directory / path); }

  TemporaryDirectory directory;
  TemporaryDirectory log_directory;
  std::string small_model_flags = " --device cpu --set mesh.cells=200 --set model.width=16 --set model.blocks=2 ";
};

}  // namespace gnnengine::test
