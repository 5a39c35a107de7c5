#include "io/vtk/worker_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "io/util/files.hpp"
#include "io/vtk/worker_protocol.hpp"

namespace gnnengine::vtk {
namespace {

/// Returns the executable or shared library that contains this function.
std::filesystem::path get_own_binary_path() {
  Dl_info symbol{};
  void* binary = nullptr;
  dladdr1(reinterpret_cast<void*>(&get_own_binary_path), &symbol, &binary, RTLD_DL_LINKMAP);
  // The main program has an empty name in the link map. Its `dli_fname` is argv[0], which may have no directory.
  const char* name = binary != nullptr ? static_cast<const link_map*>(binary)->l_name : "";
  return std::filesystem::weakly_canonical(*name != '\0' ? name : "/proc/self/exe");
}

sigset_t make_signal_set(std::initializer_list<int> signal_numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal_number : signal_numbers) sigaddset(&signals, signal_number);
  return signals;
}

/// Returns 0 or an error number.
int spawn_worker(pid_t& pid, std::string executable, int socket_descriptor) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket_descriptor, kWorkerSocketDescriptor);
  posix_spawn_file_actions_addclosefrom_np(&actions, kWorkerSocketDescriptor + 1);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  const sigset_t blocked_signals = make_signal_set({SIGINT, SIGTERM, SIGHUP});
  posix_spawnattr_setsigmask(&attributes, &blocked_signals);
  // SIGPROF implements the timeout, and the host may ignore it.
  const sigset_t default_signals = make_signal_set({SIGPROF});
  posix_spawnattr_setsigdefault(&attributes, &default_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  std::string version = GNNENGINE_VERSION;
  const std::array<char*, 3> arguments{executable.data(), version.data(), nullptr};
  const int error_number = posix_spawn(&pid, executable.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error_number;
}

}  // namespace

std::filesystem::path find_worker_executable() {
  constexpr const char* kName = "gnnengine-vtk-reader";
  const std::filesystem::path binary = get_own_binary_path();
  const std::filesystem::path directory = binary.parent_path();
  for (const std::filesystem::path& path : {directory / kName, directory.parent_path() / "bin" / kName}) {
    if (std::filesystem::exists(path)) return path;
  }
  throw Error("{}: is missing; {} requires this executable to read VTK files", (directory / kName).string(),
              binary.filename().string());
}

WorkerProcess::WorkerProcess(const std::filesystem::path& executable) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    throw Error("{}: cannot be started ({})", executable.string(), get_errno_message());
  // A larger buffer holds a frame while the worker reads the next one.
  constexpr int kSendBufferBytes = 1 << 20;
  setsockopt(sockets[1], SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes, sizeof kSendBufferBytes);
  const int error_number = spawn_worker(pid_, executable, sockets[1]);
  close(sockets[1]);
  if (error_number != 0) {
    close(sockets[0]);
    throw Error("{}: cannot be started ({})", executable.string(), std::generic_category().message(error_number));
  }
  socket_descriptor_ = sockets[0];
}

WorkerProcess::~WorkerProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  wait_for_exit();
}

int WorkerProcess::wait_for_exit() {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;
  return status;
}

}  // namespace gnnengine::vtk
