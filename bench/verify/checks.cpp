#include "bench/verify/checks.hpp"

#include <cmath>

#include "bench/verify/compare.hpp"
#include "bench/verify/rounding_backend.hpp"
#include "bench/verify/workload.hpp"
#include "core/cpu/cpu_backend.hpp"

namespace gnnengine::verify {
namespace {

constexpr double kFp32Bound = 1e-4;
/// A different summation order occasionally rounds to the adjacent bf16 value, 0.4% away. An indexing bug gives errors
/// near 1.
constexpr double kSameRoundingBound = 3e-3;

/// In a wide layer, a ReLU pre-activation is often so close to zero that the summation order determines its sign, and
/// one sign flip changes a small graph's gradient by more than kSameRoundingBound. With inputs quantised to multiples
/// of 2^-3 and parameters to multiples of 2^-7, the hidden pre-activations are multiples of 2^-17, which fp32 sums
/// exactly in any order.
void quantise_values(const OpCase& op, NamedArrays& values) {
  for (auto& [name, array] : values) {
    const bool is_parameter = std::ranges::count(op.parameters.specs(), name, &ParameterSpec::name) > 0;
    const float scale = is_parameter ? 128 : 8;
    for (float& value : array.values) value = std::round(value * scale) / scale;
  }
}

}  // namespace

std::string CheckResult::to_string() const {
  return fmt::format("{} {:.1e} (at most {:.1e})  {}", passes() ? "ok  " : "FAIL", error, bound, description);
}

bool uses_bf16(const Backend& backend, int width) {
  const auto traits = backend.get_fused_traits({width, width, width, width, true});
  return traits && traits->layout.type == Type::bf16;
}

std::vector<CheckResult> check_case(Backend& backend, const OpCase& op, const NamedGraph& graph, uint64_t seed) {
  constexpr int kMinQuantisedWidth = 256;
  NamedArrays values = make_random_values(op, graph.graph, seed);
  if (op.mlp_width >= kMinQuantisedWidth) quantise_values(op, values);
  const Evaluation result = evaluate_case(backend, op, graph.graph, values);
  CpuBackend cpu(1);
  const Evaluation fp32_reference = evaluate_case(cpu, op, graph.graph, values, {.fuse = false});
  std::vector<CheckResult> check_results;
  const auto add_result = [&](const NamedArrays& actual, const NamedArrays& expected, const char* kind, double bound) {
    const ArrayErrors errors = compare_arrays(actual, expected);
    check_results.push_back(
        {fmt::format("{} on {}: {}, {}", op.name, graph.name, kind, errors.max_error_name), errors.max_error, bound});
  };
  if (!uses_bf16(backend, op.mlp_width)) {
    add_result(result.outputs, fp32_reference.outputs, "value", kFp32Bound);
    add_result(result.gradients, fp32_reference.gradients, "gradient", kFp32Bound);
    return check_results;
  }
  const Evaluation bf16_reference = evaluate_case(*make_rounding_backend(backend), op, graph.graph, values);
  add_result(result.outputs, fp32_reference.outputs, "value against fp32", 2e-2);
  add_result(result.outputs, bf16_reference.outputs, "value", kSameRoundingBound);
  add_result(result.gradients, bf16_reference.gradients, "gradient", kSameRoundingBound);
  return check_results;
}

std::vector<CheckResult> check_parity(Backend& backend, const ParityFile& file) {
  const NetworkResults& expected = file.expected;
  const NetworkResults actual = file.run(backend, expected.adam_losses.size());
  const double output_error = relative_error(actual.output, expected.output);
  const ArrayErrors gradient_errors = compare_arrays(actual.gradients, expected.gradients);
  double max_loss_error = 0;
  for (size_t step = 0; step < expected.adam_losses.size(); ++step) {
    max_loss_error =
        std::max(max_loss_error, relative_error({&actual.adam_losses[step], 1}, {&expected.adam_losses[step], 1}));
  }
  if (!uses_bf16(backend, file.network_config.width)) {
    return {{"output", output_error, kFp32Bound},
            {"worst gradient, " + gradient_errors.max_error_name, gradient_errors.max_error, kFp32Bound},
            {"worst Adam loss", max_loss_error, 1e-3}};
  }
  // PyTorch's errors under bf16 autocast on the two files in tests/data. Rounding flips the sign of some ReLU inputs.
  const bool is_relu = file.network_config.activation == Activation::relu;
  const double pytorch_output_error = is_relu ? 1.1e-2 : 1.0e-2;
  const double pytorch_gradient_error = is_relu ? 7.8e-2 : 1.1e-2;
  const NetworkResults bf16_reference = file.run(*make_rounding_backend(backend), 1);
  return {{"output", output_error, 2 * pytorch_output_error},
          {"all gradients", gradient_errors.overall_error, 2 * pytorch_gradient_error},
          {"worst Adam loss", max_loss_error, 2e-2},
          {"output against the same rounding", relative_error(actual.output, bf16_reference.output),
           pytorch_output_error / 2},
          {"all gradients against the same rounding",
           compare_arrays(actual.gradients, bf16_reference.gradients).overall_error, pytorch_gradient_error / 2}};
}

CheckResult check_repeatability(Backend& backend, int node_count, int width) {
  const Graph graph = bench::make_synthetic_graph(bench::MeshKind::triangles, node_count, false);
  const auto run_training = [&] {
    bench::ModelWorkload workload(backend, graph, width, 2);
    TrainingStep step = workload.make_training_step({});
    for (int iteration = 0; iteration < 3; ++iteration) step.run();
    return workload.parameters.values();
  };
  return {fmt::format("weights of two trainings at width {}", width),
          compare_arrays(run_training(), run_training()).max_error, 0};
}

}  // namespace gnnengine::verify
