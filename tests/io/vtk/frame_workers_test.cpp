#include "io/vtk/frame_workers.hpp"

#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iterator>

#include "tests/support/support.hpp"

namespace gnnengine::vtk {
namespace {

/// Returns the child processes of the calling thread.
std::vector<pid_t> list_child_pids() {
  std::ifstream children("/proc/thread-self/children");
  return {std::istream_iterator<pid_t>(children), {}};
}

/// One worker, which has read one frame and is idle.
class FrameWorkersTest : public testing::Test {
 protected:
  void SetUp() override {
    first_frame_ = read_frame();
    ASSERT_EQ(first_frame_.error_message, "");
    const std::vector<pid_t> pids = list_child_pids();
    ASSERT_EQ(pids.size(), 1);
    worker_pid_ = pids[0];
  }

  FileFrame read_frame() {
    workers_.request_frames({{{file_}}});
    return workers_.receive_next_frame();
  }

  test::TemporaryDirectory directory_;
  std::filesystem::path file_ = directory_.write(
      "triangle.vtk",
      "# vtk DataFile Version 2.0\ntriangle\nASCII\nDATASET UNSTRUCTURED_GRID\nPOINTS 3 float\n0 0 0 1 0 0 0 1 0\n"
      "CELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n5\nCELL_DATA 1\nSCALARS p float\nLOOKUP_TABLE default\n7\n");
  /// Open without O_CLOEXEC while the worker is spawned.
  std::ifstream open_file_{file_};
  std::function<bool()> is_cancelled_ = [] { return false; };
  FrameWorkers workers_{{}, 1, {.is_cancelled = [this] { return is_cancelled_(); }}};
  FileFrame first_frame_;
  pid_t worker_pid_ = 0;
};

TEST_F(FrameWorkersTest, ReusesTheProcessAndTheMeshAcrossRequests) {
  const FileFrame second_frame = read_frame();
  EXPECT_THAT(second_frame.frame.fields.at(0).values, testing::ElementsAre(7));
  EXPECT_NE(second_frame.frame.unstructured, nullptr);
  EXPECT_EQ(second_frame.frame.unstructured, first_frame_.frame.unstructured);
  EXPECT_THAT(list_child_pids(), testing::ElementsAre(worker_pid_));
}

TEST_F(FrameWorkersTest, WorkerInheritsNoFileDescriptor) {
  std::vector<std::string> targets;
  for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", worker_pid_)))
    targets.push_back(std::filesystem::read_symlink(entry));
  EXPECT_THAT(targets,
              testing::UnorderedElementsAre("/dev/null", "/dev/null", "/dev/null", testing::StartsWith("socket:")));
}

TEST_F(FrameWorkersTest, WorkerSurvivesTheSignalsThatCancelTheHost) {
  for (const int signal_number : {SIGINT, SIGTERM, SIGHUP}) kill(worker_pid_, signal_number);
  EXPECT_EQ(read_frame().error_message, "");
  EXPECT_THAT(list_child_pids(), testing::ElementsAre(worker_pid_));
}

TEST_F(FrameWorkersTest, ReportsATimeoutAndReadsTheNextFrameInANewProcess) {
  // The stopped worker cannot answer the request. The second poll for cancellation happens while the host waits.
  kill(worker_pid_, SIGSTOP);
  is_cancelled_ = [this, poll_count = 0]() mutable {
    if (++poll_count == 2) {
      kill(worker_pid_, SIGPROF);
      kill(worker_pid_, SIGCONT);
    }
    return false;
  };
  workers_.request_frames({{{file_}}, {{file_}}});
  EXPECT_EQ(workers_.receive_next_frame().error_message, file_.string() + ": corrupt: VTK's reader timed out");
  EXPECT_EQ(workers_.receive_next_frame().frame.size(), 1);
}

TEST_F(FrameWorkersTest, CancellationKillsAnUnresponsiveWorker) {
  kill(worker_pid_, SIGSTOP);
  is_cancelled_ = [poll_count = 0]() mutable { return ++poll_count == 2; };
  EXPECT_THROW(read_frame(), Cancelled);
  EXPECT_THAT(list_child_pids(), testing::IsEmpty());
}

TEST_F(FrameWorkersTest, NewRequestDiscardsPendingFrames) {
  workers_.request_frames({{{file_}}, {{directory_ / "missing.vtk"}}});
  workers_.receive_next_frame();
  EXPECT_EQ(read_frame().error_message, "");
}

}  // namespace
}  // namespace gnnengine::vtk
