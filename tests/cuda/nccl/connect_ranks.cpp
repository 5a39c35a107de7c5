// Connects MPI ranks as gnnengine-train does, on emulated GPUs and the mock NCCL.
#include "tests/cuda/nccl/mock_nccl.hpp"
#include "tests/emulator/emulator.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/train/mpi_communicator.hpp"

int main(int argc, char** argv) {
  using namespace gnnengine;
  DeviceRequest request;
  const auto connect_ranks = [&] {
    const std::unique_ptr<Communicator> communicator = open_communicator();
    const std::unique_ptr<Backend> backend =
        open_and_log_device(assign_local_device(request, communicator->get_layout()), make_device_callbacks());
    const std::unique_ptr<ProcessGroup> process_group = communicator->create_process_group(*backend);
    const mock_nccl::State& mock = mock_nccl::get_state();
    fmt::print("rank {} with {} on {}\n", mock.init_rank, mock.init_id, backend->get_description());
  };
  return run_command(argc, argv, "connect-ranks", "Connects ranks.", "connect-ranks --gpus 2", [&](CLI::App& app) {
    app.add_option("--gpus", emulator::settings().gpu_count, "The number of emulated GPUs");
    add_device_flags(app, request);
    return connect_ranks;
  });
}
