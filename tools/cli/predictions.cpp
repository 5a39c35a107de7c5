#include "tools/cli/predictions.hpp"

#include "core/base/tasks.hpp"
#include "tools/cli/command.hpp"

namespace gnnengine {

BatchPredictorOptions make_predictor_options(const DeviceRequest& request, const std::string& model_path) {
  // The device is opened in a parallel region, where OpenMP defaults to the next nesting level's thread count.
  DeviceRequest resolved_request = request;
  resolved_request.thread_count = resolve_thread_count(request.thread_count);
  return {.open_backend = [resolved_request] { return open_and_log_device(resolved_request, make_device_callbacks()); },
          .model_path = model_path,
          .thread_count = resolved_request.thread_count,
          .check_interrupt = throw_if_interrupted};
}

}  // namespace gnnengine
