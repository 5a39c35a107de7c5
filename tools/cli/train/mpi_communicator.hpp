// The processes of one training run: the ranks started by mpirun or srun, or a single process.
#pragma once

#include "model/device/device.hpp"
#include "model/training/communicator.hpp"

namespace gnnengine {

/// If a launcher started multiple ranks, initialises MPI, and disables logging on all ranks except the root. Destroying
/// the result finalises MPI, so a process can call this only once.
std::unique_ptr<Communicator> open_communicator();

/// Returns `request` restricted to this rank's resources on the node: one GPU, or a subset of the cores.
DeviceRequest assign_local_device(DeviceRequest request, const RankLayout& layout);

}  // namespace gnnengine
