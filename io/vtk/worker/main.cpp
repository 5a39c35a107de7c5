// gnnengine-vtk-reader: the worker process that FrameWorkers spawns. Its only argument is the engine's version.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "io/vtk/read_frame.hpp"
#include "io/vtk/worker_protocol.hpp"

namespace gnnengine::vtk {
namespace {

/// Makes SIGPROF terminate the process after `seconds` of CPU time. 0 disables the timeout.
void set_cpu_timeout(time_t seconds) {
  const itimerval timer{{}, {seconds, 0}};
  setitimer(ITIMER_PROF, &timer, nullptr);
}

void configure_process() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit core_dump_limit{};
  setrlimit(RLIMIT_CORE, &core_dump_limit);
  // VTK opens VTKHDF files with HDF5's default locking, which fails on file systems without flock.
  setenv("HDF5_USE_FILE_LOCKING", "FALSE", 0);
  // VTK calls exit() on some corrupt files.
  std::atexit([] { _exit(1); });
}

/// Throws the Error of a failed VTK reader.
void read_and_send_frame(const FrameFiles& files, const ImportOptions& import_options, FrameBuilder& builder,
                         std::optional<openfoam::CaseReader>& case_reader, WorkerChannel& channel) {
  const OpenCallback on_open = [&](const std::filesystem::path& file, uintmax_t byte_count) {
    channel.send(MessageType::file_opened, file.native());
    set_cpu_timeout(5 + static_cast<time_t>(byte_count >> 18));
  };
  if (files.is_outline_only) {
    Frame outline = read_outline(files.files[0], on_open);
    set_cpu_timeout(0);
    channel.send(MessageType::frame, std::string());
    return channel.send_frame({std::move(outline)});
  }
  AssembledFrame assembled = files.case_directory.empty()
                                 ? assemble_frame(files, import_options, on_open)
                                 : AssembledFrame{read_case_frame(files, import_options, on_open, case_reader)};
  FileMesh& mesh = assembled.mesh;
  set_cpu_timeout(0);
  const std::string& file = files.files[0].native();
  channel.send(MessageType::file_opened, file);
  FileFrame file_frame{{}, mesh.time.has_value(), mesh.ends_with_digit};
  file_frame.skipped_surfaces = std::move(assembled.skipped_surfaces);
  try {
    file_frame.frame = with_error_context(file, [&] { return builder.build_frame(std::move(mesh)); });
  } catch (const Error& error) {
    return channel.send(MessageType::invalid_frame, std::string(error.what()));
  }
  channel.send(MessageType::frame, std::string());
  channel.send_frame(std::move(file_frame));
}

void serve_requests() {
  WorkerChannel channel(kWorkerSocketDescriptor);
  channel.send(MessageType::ready, std::string());
  ImportOptions import_options;
  channel.receive(import_options);
  FrameBuilder builder(import_options);
  std::optional<openfoam::CaseReader> case_reader;
  try {
    while (true) {
      std::vector<FrameFiles> frames;
      channel.receive(frames);
      for (const FrameFiles& files : frames) read_and_send_frame(files, import_options, builder, case_reader, channel);
    }
  } catch (const Error& error) {
    channel.send(MessageType::read_error, std::string(error.what()));
  }
}

}  // namespace
}  // namespace gnnengine::vtk

int main(int argc, char** argv) {
  if (argc != 2 || std::string_view(argv[1]) != GNNENGINE_VERSION) {
    std::fputs("gnnengine-vtk-reader: an internal worker process of gnnengine " GNNENGINE_VERSION "\n", stderr);
    return 2;
  }
  gnnengine::vtk::configure_process();
  try {
    gnnengine::vtk::serve_requests();
  } catch (const gnnengine::vtk::ChannelClosed&) {
    _exit(0);
  } catch (const std::exception&) {
    _exit(ENOMEM);
  }
  _exit(0);
}
