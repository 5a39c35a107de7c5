#include "io/vtk/frame_workers.hpp"

#include <sched.h>
#include <sys/wait.h>

#include <csignal>

#include "io/vtk/worker_process.hpp"
#include "io/vtk/worker_protocol.hpp"

namespace gnnengine::vtk {
namespace {

int get_default_process_count() {
  // One process writes all frames, and cannot keep up with more readers.
  constexpr int kMaxProcessCount = 16;
  cpu_set_t cpu_set;
  return sched_getaffinity(0, sizeof cpu_set, &cpu_set) == 0 ? std::min(CPU_COUNT(&cpu_set), kMaxProcessCount)
                                                             : kMaxProcessCount;
}

const char* describe_reader_failure(int wait_status) {
  if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGPROF) return "corrupt: VTK's reader timed out";
  if (WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL : WEXITSTATUS(wait_status) == ENOMEM) {
    return "the declared arrays do not fit in memory";
  }
  return "corrupt: VTK's reader crashed";
}

}  // namespace

class FrameWorkers::Worker {
 public:
  explicit Worker(const Callbacks& callbacks)
      : executable_(find_worker_executable()),
        process_(executable_),
        channel_(process_.get_socket_descriptor(), [&callbacks] { callbacks.throw_if_cancelled(); }) {}

  bool is_busy() const { return pending_frame_count_ > 0; }
  bool has_exited() const { return has_exited_; }

  void request_frames(const std::vector<FrameFiles>& frames, const ImportOptions& import_options) {
    pending_frame_count_ = frames.size();
    try {
      if (!std::exchange(is_initialised_, true)) {
        receive_message();
        channel_.send(import_options);
      }
      channel_.send(frames);
    } catch (const ChannelClosed&) {
      const int status = process_.wait_for_exit();
      throw Error("{}: {} {} before reading a file; it must be of version {}, and able to load VTK's libraries",
                  executable_.string(), WIFSIGNALED(status) ? "was killed by signal" : "exited with status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), GNNENGINE_VERSION);
    }
  }

  /// `file` is the frame's first file.
  FileFrame receive_frame(std::string file) {
    --pending_frame_count_;
    try {
      while (true) {
        auto [type, text] = receive_message();
        if (type == MessageType::frame) return channel_.receive_frame();
        has_exited_ = type == MessageType::read_error;
        if (type != MessageType::file_opened) return {.error_message = std::move(text)};
        file = std::move(text);
      }
    } catch (const ChannelClosed&) {
      has_exited_ = true;
      return {.error_message = fmt::format("{}: {}", file, describe_reader_failure(process_.wait_for_exit()))};
    }
  }

 private:
  std::pair<MessageType, std::string> receive_message() {
    std::pair<MessageType, std::string> message;
    channel_.receive(message.first, message.second);
    return message;
  }

  std::filesystem::path executable_;
  WorkerProcess process_;
  WorkerChannel channel_;
  size_t pending_frame_count_ = 0;
  bool is_initialised_ = false;
  bool has_exited_ = false;
};

FrameWorkers::FrameWorkers(ImportOptions import_options, int process_count, Callbacks callbacks)
    : import_options_(std::move(import_options)),
      callbacks_(std::move(callbacks)),
      workers_(process_count > 0 ? process_count : get_default_process_count()) {}

FrameWorkers::~FrameWorkers() = default;

void FrameWorkers::request_frames(std::vector<FrameFiles> frames) {
  for (std::unique_ptr<Worker>& worker : workers_) {
    if (worker && worker->is_busy()) worker.reset();
  }
  frames_ = std::move(frames);
  next_frame_index_ = 0;
}

// Round-robin: worker i of n reads frames i, i + n, i + 2n, ..., so frames arrive in order and few are buffered.
void FrameWorkers::dispatch_frames() {
  const size_t worker_count = workers_.size();
  const size_t end_index = std::min(next_frame_index_ + worker_count, frames_.size());
  // All workers are spawned before the first request, so that they load VTK concurrently.
  for (size_t index = next_frame_index_; index < end_index; ++index) {
    std::unique_ptr<Worker>& worker = workers_[index % worker_count];
    if (!worker) worker = std::make_unique<Worker>(callbacks_);
  }
  for (size_t first_index = next_frame_index_; first_index < end_index; ++first_index) {
    Worker& worker = *workers_[first_index % worker_count];
    if (worker.is_busy()) continue;
    std::vector<FrameFiles> frames;
    for (size_t index = first_index; index < frames_.size(); index += worker_count) frames.push_back(frames_[index]);
    worker.request_frames(frames, import_options_);
  }
}

FileFrame FrameWorkers::receive_next_frame() {
  callbacks_.throw_if_cancelled();
  dispatch_frames();
  std::unique_ptr<Worker>& slot = workers_[next_frame_index_ % workers_.size()];
  // An exception destroys the worker, whose message may be partially received.
  std::unique_ptr<Worker> worker = std::move(slot);
  FileFrame frame = worker->receive_frame(frames_[next_frame_index_++].files[0]);
  if (!worker->has_exited()) slot = std::move(worker);
  for (const SkippedSurface& surface : frame.skipped_surfaces) log_skipped_surface(surface);
  return frame;
}

void FrameWorkers::log_skipped_surface(const SkippedSurface& surface) {
  const std::filesystem::path directory = frames_[next_frame_index_ - 1].files[0].parent_path();
  if (!logged_surfaces_.insert({directory.string(), surface.file.name, surface.reason}).second) return;
  callbacks_.log_line("{} and its series: skipped ({})", surface.file.path.string(), surface.reason);
}

}  // namespace gnnengine::vtk
