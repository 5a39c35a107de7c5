#pragma once

#include <sys/types.h>

#include <filesystem>

namespace gnnengine::vtk {

/// Returns the path of gnnengine-vtk-reader: beside the executable or shared library that contains this function, or in
/// ../bin from there. Throws if it is missing.
std::filesystem::path find_worker_executable();

/// A spawned worker, which the destructor kills. It inherits no file descriptor, and blocks SIGINT, SIGTERM and SIGHUP,
/// so that the host decides when to cancel. The kernel kills it if the thread that spawned it exits.
class WorkerProcess {
 public:
  explicit WorkerProcess(const std::filesystem::path& executable);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  /// Returns the host's end of the socket to the worker. The caller must close it.
  int get_socket_descriptor() const { return socket_descriptor_; }
  /// Returns the status of waitpid. Call it at most once.
  int wait_for_exit();

 private:
  pid_t pid_ = 0;
  int socket_descriptor_ = -1;
};

}  // namespace gnnengine::vtk
