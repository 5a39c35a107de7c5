#pragma once

#include <memory>
#include <string>

#include "core/base/callbacks.hpp"
#include "core/runtime/backend.hpp"

namespace gnnengine {

struct DeviceRequest {
  std::string name = "auto";  ///< auto, cpu, cuda or cuda:N
  int thread_count = 0;       ///< CPU thread count; 0 for all cores.
  bool fp32 = false;          ///< Disables the bf16 kernels on a GPU.
  int tile_rows = 0;          ///< As in CudaOptions.
};

struct Device {
  std::unique_ptr<Backend> backend;
  std::string cpu_fallback_reason;  ///< Set if `auto` selected the CPU.
  /// The backend's description, with a GPU's fallback level and self-check result, or with `cpu_fallback_reason`.
  std::string description;
  std::string warning = {};  ///< Set if the self-check failed at a faster level than the one in use.
};

/// `auto` and `cuda` select the calling thread's current GPU. `auto` selects the CPU if there is no usable GPU, but
/// throws an Error, like the others, if one fails the self-check at every level.
Device open_device(const DeviceRequest& request);

/// Calls open_device, and logs the description and any warning.
std::unique_ptr<Backend> open_and_log_device(const DeviceRequest& request, const Callbacks& callbacks);

}  // namespace gnnengine
