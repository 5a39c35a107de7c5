// The interface between the engine and a device.
#pragma once

#include <string>

#include "core/runtime/execution_stream.hpp"
#include "core/runtime/fused_mlp_executor.hpp"
#include "core/runtime/kernel_executor.hpp"
#include "core/runtime/memory_manager.hpp"

namespace gnnengine {

enum class DeviceType : uint8_t { cpu, gpu };

/// What callers may adapt to. They never ask which backend they run on.
struct DeviceProperties {
  DeviceType type = DeviceType::cpu;  ///< A GPU has memory of its own, which the host cannot access.
  /// Whether operations run while the host goes on, so that host work can overlap with them.
  bool is_async = false;
  /// Whether capture_graph makes repeated work faster. If so, callers pad their sizes to limit the number of graphs.
  bool supports_graph_capture = false;

  bool is_gpu() const { return type == DeviceType::gpu; }
};

/// Operations execute in call order, possibly asynchronously. Only upload, download and wait block.
/// A backend must be used by one thread at a time. No summation order depends on timing, so results are bitwise
/// reproducible.
class Backend : public MemoryManager, public ExecutionStream, public KernelExecutor, public FusedMlpExecutor {
 public:
  virtual std::string get_description() const = 0;
  virtual DeviceProperties get_properties() const = 0;
};

}  // namespace gnnengine
