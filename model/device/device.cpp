#include "model/device/device.hpp"

#include <charconv>
#include <chrono>

#include "core/cpu/cpu_backend.hpp"
#include "model/device/gpu_fallback.hpp"
#include "model/device/gpu_self_check.hpp"

namespace gnnengine {
namespace {

Device open_cpu_device(int thread_count, const std::string& cpu_fallback_reason) {
  auto backend = std::make_unique<CpuBackend>(thread_count);
  std::string description =
      backend->get_description() + (cpu_fallback_reason.empty() ? "" : "; no GPU: " + cpu_fallback_reason);
  return {std::move(backend), cpu_fallback_reason, std::move(description)};
}

int parse_gpu_index(std::string_view name) {
  if (name == "auto" || name == "cuda") return get_current_gpu();
  if (constexpr std::string_view kPrefix = "cuda:"; name.starts_with(kPrefix)) {
    int index = 0;
    const auto [end, error] = std::from_chars(name.begin() + kPrefix.size(), name.end(), index);
    if (error == std::errc() && end == name.end() && index >= 0) return index;
  }
  throw Error("the device is '{}', but must be auto, cpu, cuda or cuda:N", name);
}

Device open_gpu_device(const std::vector<CudaOptions>& candidates, bool runs_self_check) {
  GpuSelection selection{candidates.front(), {}};
  std::string self_check_result = "off";
  if (runs_self_check) {
    const auto start = std::chrono::steady_clock::now();
    selection = select_gpu_candidate(candidates, run_gpu_self_check);
    const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    self_check_result = fmt::format("passed in {:.0f} ms", elapsed.count());
  }
  std::unique_ptr<Backend> backend = open_cuda_backend(selection.options);
  std::string description = fmt::format("{}; {}; self-check {}", backend->get_description(),
                                        describe_gpu_candidate(selection.options), self_check_result);
  return {std::move(backend), {}, std::move(description), std::move(selection.warning)};
}

}  // namespace

Device open_device(const DeviceRequest& request) {
  const GpuEnvironment environment = read_gpu_environment();
  if (request.name == "cpu") return open_cpu_device(request.thread_count, {});
  const CudaOptions options{
      .index = parse_gpu_index(request.name), .fp32 = request.fp32, .tile_rows = request.tile_rows};
  GpuProperties properties;
  try {
    properties = query_gpu_properties(options.index);
  } catch (const Error& error) {
    if (request.name == "auto") return open_cpu_device(request.thread_count, error.what());
    throw Error("{}: {}", request.name, error.what());
  }
  return with_error_context(fmt::format("cuda:{}", options.index), [&] {
    return open_gpu_device(list_gpu_candidates(options, properties, environment), environment.runs_self_check);
  });
}

std::unique_ptr<Backend> open_and_log_device(const DeviceRequest& request, const Callbacks& callbacks) {
  Device device = open_device(request);
  callbacks.log_line("device: {}", device.description);
  if (!device.warning.empty()) callbacks.log_line("warning: {}", device.warning);
  return std::move(device.backend);
}

}  // namespace gnnengine
