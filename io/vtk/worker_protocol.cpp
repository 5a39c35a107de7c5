#include "io/vtk/worker_protocol.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace gnnengine::vtk {

WorkerChannel::~WorkerChannel() { close(descriptor_); }

void WorkerChannel::send_frame(FileFrame file_frame) {
  std::shared_ptr<const Unstructured>& mesh = file_frame.frame.unstructured;
  const bool is_mesh_repeated = std::exchange(previous_mesh_, mesh) == mesh;
  if (is_mesh_repeated) mesh.reset();
  send(is_mesh_repeated, file_frame.frame, file_frame.has_time, file_frame.ends_with_digit,
       file_frame.skipped_surfaces);
}

FileFrame WorkerChannel::receive_frame() {
  FileFrame file_frame;
  bool is_mesh_repeated = false;
  receive(is_mesh_repeated, file_frame.frame, file_frame.has_time, file_frame.ends_with_digit,
          file_frame.skipped_surfaces);
  if (is_mesh_repeated) file_frame.frame.unstructured = previous_mesh_;
  previous_mesh_ = file_frame.frame.unstructured;
  return file_frame;
}

void WorkerChannel::send_bytes(const void* bytes, size_t byte_count) {
  for (std::span remaining(static_cast<const char*>(bytes), byte_count); !remaining.empty();) {
    const ssize_t result = ::send(descriptor_, remaining.data(), remaining.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    remaining = remaining.subspan(handle_transfer_result(result, POLLOUT));
  }
}

void WorkerChannel::receive_bytes(void* bytes, size_t byte_count) {
  for (std::span remaining(static_cast<char*>(bytes), byte_count); !remaining.empty();) {
    const ssize_t result = recv(descriptor_, remaining.data(), remaining.size(), MSG_DONTWAIT);
    remaining = remaining.subspan(handle_transfer_result(result, POLLIN));
  }
}

size_t WorkerChannel::handle_transfer_result(ssize_t result, short event) {
  constexpr int kPollTimeoutMilliseconds = 100;
  if (result > 0) return result;
  if (result == 0 || (errno != EAGAIN && errno != EINTR)) throw ChannelClosed();
  pollfd request{descriptor_, event, 0};
  if (poll(&request, 1, kPollTimeoutMilliseconds) <= 0) check_cancellation_();
  return 0;
}

}  // namespace gnnengine::vtk
