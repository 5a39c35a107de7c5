#include "model/device/gpu_fallback.hpp"

#include <cstdlib>

#include "io/util/strings.hpp"

namespace gnnengine {
namespace {

constexpr const char* kGpuLevelVariable = "GNNENGINE_GPU_LEVEL";
constexpr const char* kGpuKernelsVariable = "GNNENGINE_GPU_KERNELS";
constexpr std::array<std::string_view, 5> kGpuLevelNames{"full", "no_dependent_launch", "no_wgmma", "no_graph_capture",
                                                         "cublas"};
constexpr std::array<std::string_view, 2> kKernelVariantNames{"pipelined", "register_tiles"};
constexpr std::array<std::string_view, 2> kOffOnNames{"off", "on"};

template <class Value>
std::optional<Value> read_choice_variable(const char* variable, std::span<const std::string_view> names) {
  const char* text = std::getenv(variable);
  if (text == nullptr || *text == '\0') return std::nullopt;
  return static_cast<Value>(find_name_index(text, names, variable));
}

std::string_view get_level_name(GpuLevel level) { return kGpuLevelNames[static_cast<size_t>(level)]; }
std::string_view get_variant_name(KernelVariant variant) { return kKernelVariantNames[static_cast<size_t>(variant)]; }

bool uses_fused_kernels(const CudaOptions& options) { return !options.fp32 && options.level < GpuLevel::cublas; }

/// Whether `options.level` runs the same code as the level before it.
bool is_level_redundant(const CudaOptions& options, const GpuProperties& properties) {
  return (options.level == GpuLevel::no_dependent_launch && !properties.supports_dependent_launch) ||
         (options.level == GpuLevel::no_wgmma && (!properties.supports_wgmma || options.fp32)) ||
         (options.level == GpuLevel::cublas && options.fp32);
}

std::string format_selecting_variables(const CudaOptions& candidate) {
  std::string level = fmt::format("{}={}", kGpuLevelVariable, get_level_name(candidate.level));
  if (!uses_fused_kernels(candidate)) return level;
  return fmt::format("{} {}={}", level, kGpuKernelsVariable, get_variant_name(candidate.kernel_variant));
}

}  // namespace

GpuEnvironment read_gpu_environment() {
  return {read_choice_variable<GpuLevel>(kGpuLevelVariable, kGpuLevelNames),
          read_choice_variable<KernelVariant>(kGpuKernelsVariable, kKernelVariantNames),
          read_choice_variable<bool>("GNNENGINE_GPU_SELF_CHECK", kOffOnNames).value_or(true)};
}

std::vector<CudaOptions> list_gpu_candidates(const CudaOptions& options, const GpuProperties& properties,
                                             const GpuEnvironment& environment) {
  std::vector<CudaOptions> candidates;
  for (size_t level_index = 0; level_index < kGpuLevelNames.size(); ++level_index) {
    CudaOptions candidate = options;
    candidate.level = static_cast<GpuLevel>(level_index);
    if (environment.level ? candidate.level != *environment.level : is_level_redundant(candidate, properties)) continue;
    const bool is_fused = uses_fused_kernels(candidate);
    const bool uses_wgmma = is_fused && properties.supports_wgmma && candidate.level < GpuLevel::no_wgmma;
    for (const KernelVariant variant : {KernelVariant::pipelined, KernelVariant::register_tiles}) {
      if (variant == KernelVariant::pipelined && !uses_wgmma) continue;
      if (environment.kernel_variant && (!is_fused || variant != *environment.kernel_variant)) continue;
      candidate.kernel_variant = variant;
      candidates.push_back(candidate);
    }
  }
  require(!candidates.empty(),
          "{} names kernels that cannot run here: pipelined needs compute capability 9.0 and a level before no_wgmma, "
          "and neither variant runs in fp32 or at level cublas; this is {} at level {} in {}",
          kGpuKernelsVariable, properties.name, get_level_name(environment.level.value_or(GpuLevel::full)),
          options.fp32 ? "fp32" : "bf16");
  return candidates;
}

std::string describe_gpu_candidate(const CudaOptions& candidate) {
  std::string level = fmt::format("level {}", get_level_name(candidate.level));
  if (!uses_fused_kernels(candidate)) return level;
  return fmt::format("{} with {} kernels", level, get_variant_name(candidate.kernel_variant));
}

GpuSelection select_gpu_candidate(const std::vector<CudaOptions>& candidates,
                                  const std::function<void(const CudaOptions&)>& self_check) {
  std::string failures;
  for (size_t index = 0; index < candidates.size(); ++index) {
    const CudaOptions& candidate = candidates[index];
    try {
      self_check(candidate);
      if (failures.empty()) return {candidate, {}};
      return {candidate,
              fmt::format("the GPU runs at {}, which {} selects directly, because the self-check failed {}",
                          describe_gpu_candidate(candidate), format_selecting_variables(candidate), failures)};
    } catch (const GpuOutOfMemory&) {
      throw;
    } catch (const std::runtime_error& error) {  // Thrust's exceptions do not derive from Error.
      failures += fmt::format("{}at {} ({})", index > 0 ? "; " : "", describe_gpu_candidate(candidate), error.what());
    }
    if (index + 1 < candidates.size() && has_sticky_gpu_error()) {
      throw DeviceFault(
          "a kernel faulted, and CUDA is unusable until this process exits; run again with {}. The self-check failed "
          "{}",
          format_selecting_variables(candidates[index + 1]), failures);
    }
  }
  throw DeviceFault("no GPU level that {} and {} allow passes the self-check; use the device cpu. It failed {}",
                    kGpuLevelVariable, kGpuKernelsVariable, failures);
}

}  // namespace gnnengine
