// The messages between FrameWorkers and a gnnengine-vtk-reader process, on one stream socket:
//   worker: MessageType::ready
//   host:   ImportOptions
//   host:   std::vector<FrameFiles>, whenever the worker has answered all previous frames
//   worker: for each frame, any number of `file_opened`, and then one `frame`, `invalid_frame` or `read_error`
#pragma once

#include "io/util/archive.hpp"
#include "io/vtk/frame_workers.hpp"

namespace cereal {

inline void save(BinaryOutputArchive& archive, const std::filesystem::path& path) { archive(path.native()); }

inline void load(BinaryInputArchive& archive, std::filesystem::path& path) {
  std::string text;
  archive(text);
  path = std::move(text);
}

}  // namespace cereal

namespace gnnengine {

void serialize(auto& archive, ImportOptions& import_options) {
  auto& [names, other_names, markers, swap_xy, swap_xz, axisymmetric, unstructured, keep_3d, skip_boundary_files,
         frames, patches, surface, fluid_inside, names_are_hints, node_kind, allows_missing_fields, max_edge_length] =
      import_options;
  archive(names, other_names, markers, swap_xy, swap_xz, axisymmetric, unstructured, keep_3d, skip_boundary_files,
          frames, patches, surface, fluid_inside, names_are_hints, node_kind, allows_missing_fields, max_edge_length);
}

}  // namespace gnnengine

namespace gnnengine::vtk {

/// The socket's file descriptor in the worker.
inline constexpr int kWorkerSocketDescriptor = 3;

/// Each message is a MessageType and a string.
enum class MessageType : uint8_t {
  ready,
  file_opened,    ///< The string is the file to name if the worker dies.
  frame,          ///< WorkerChannel::send_frame follows.
  invalid_frame,  ///< The string is an error message.
  read_error,     ///< Likewise, but the worker exits, because a failed VTK reader may have corrupted its state.
};

void serialize(auto& archive, SurfaceFile& file) {
  auto& [path, name, is_declared_boundary] = file;
  archive(path, name, is_declared_boundary);
}

void serialize(auto& archive, SkippedSurface& surface) {
  auto& [file, reason] = surface;
  archive(file, reason);
}

void serialize(auto& archive, FrameFiles& frame) {
  auto& [files, earlier_files, requires_earlier_files, case_directory, condition_time, field_files, surfaces,
         is_outline_only] = frame;
  archive(files, earlier_files, requires_earlier_files, case_directory, condition_time, field_files, surfaces,
          is_outline_only);
}

struct ChannelClosed : std::exception {};

/// Owns one end of the socket. Transfers throw ChannelClosed if the other end is closed, and never raise SIGPIPE.
class WorkerChannel {
 public:
  /// `check_cancellation` is called periodically while a transfer is blocked, and may throw.
  explicit WorkerChannel(
      int descriptor, std::function<void()> check_cancellation = [] {})
      : descriptor_(descriptor), check_cancellation_(std::move(check_cancellation)) {}
  WorkerChannel(const WorkerChannel&) = delete;
  WorkerChannel& operator=(const WorkerChannel&) = delete;
  ~WorkerChannel();

  void send(const auto&... values) {
    save_values([this](const void* bytes, size_t byte_count) { send_bytes(bytes, byte_count); }, values...);
  }
  void receive(auto&... values) {
    load_values([this](void* bytes, size_t byte_count) { receive_bytes(bytes, byte_count); }, values...);
  }

  /// Omits an unstructured mesh that is the same object as in the previous frame. The received frames share it too.
  void send_frame(FileFrame file_frame);
  FileFrame receive_frame();

 private:
  void send_bytes(const void* bytes, size_t byte_count);
  void receive_bytes(void* bytes, size_t byte_count);
  /// Returns the bytes that a non-blocking call transferred, given its `result`. If it would have blocked, waits for
  /// the poll `event` and returns 0.
  size_t handle_transfer_result(ssize_t result, short event);

  int descriptor_;
  std::function<void()> check_cancellation_;
  std::shared_ptr<const Unstructured> previous_mesh_;
};

}  // namespace gnnengine::vtk
