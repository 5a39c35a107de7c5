#include "model/device/gpu_self_check.hpp"

#include <algorithm>
#include <cmath>
#include <future>

#include "core/base/random.hpp"
#include "core/cpu/cpu_backend.hpp"
#include "model/network/passes.hpp"

namespace gnnengine {
namespace {

// The GPU gets disjoint copies of the CPU's graph. The loss is a mean, so both have the same gradients, and the CPU's
// work stays small while each GPU block gets several tiles. The counts are prime, so each copy is tiled differently.
constexpr int kSelfCheckNodeCount = 23;
constexpr int kSelfCheckEdgeCount = 83;
constexpr int kSelfCheckCopyCount = 15;
constexpr int kSelfCheckMultiprocessorCount = 2;
constexpr int kSelfCheckOutputCount = 8;
/// A Program launches kernels directly in its first run, and captures and replays a CUDA graph in its second.
constexpr std::array kSelfCheckStepNames{"first", "second"};

struct SelfCheckCase {
  int width;
  int block_count;
  Activation activation;
  double tolerance;  ///< At least three times the error that bf16 rounding causes.
};

/// Each kernel width is separate machine code. Rounding flips some ReLUs, so SiLU allows a tighter tolerance.
constexpr std::array kSelfCheckCases{
    SelfCheckCase{128, 2, Activation::silu, 0.1}, SelfCheckCase{64, 2, Activation::silu, 0.1},
    SelfCheckCase{32, 2, Activation::silu, 0.1}, SelfCheckCase{64, 1, Activation::relu, 0.4}};

struct SelfCheckModel {
  explicit SelfCheckModel(const SelfCheckCase& check)
      : network({.node_input_count = 5,
                 .edge_input_count = 3,
                 .output_count = kSelfCheckOutputCount,
                 .width = check.width,
                 .block_count = check.block_count,
                 .activation = check.activation}),
        weights(make_initial_values(network.parameters(), 0)),
        tolerance(check.tolerance) {
    // The default initialisation attenuates the signal in each layer, until the output is mostly biases.
    for (auto& [name, array] : weights) {
      if (array.rows > 0) std::ranges::for_each(array.values, [](float& value) { value *= 2; });
    }
  }

  Network network;
  NamedArrays weights;
  double tolerance;
};

/// The last node receives no edge, and node 0 receives a quarter of them, which is more than one tile's rows.
Graph make_self_check_graph(int copy_count) {
  Graph graph{kSelfCheckNodeCount * copy_count, {}, {}};
  for (int first_node = 0; first_node < graph.nodes; first_node += kSelfCheckNodeCount) {
    for (int edge = 0; edge < kSelfCheckEdgeCount; ++edge) {
      const int receiver = std::max(0, (edge - kSelfCheckEdgeCount / 4) / 3 + 1);
      graph.senders.push_back(first_node + static_cast<int>(derive_key(0, edge) % kSelfCheckNodeCount));
      graph.receivers.push_back(first_node + receiver);
    }
  }
  return graph;
}

/// One network with its optimiser, on one backend.
class SelfCheckTraining {
 public:
  SelfCheckTraining(Backend& backend, const SelfCheckModel& model, int copy_count)
      : model_(model),
        copy_count_(copy_count),
        parameters_(backend, model.network.parameters(), model.weights),
        graph_(backend, make_self_check_graph(copy_count)),
        data_(backend, model.network.config(), graph_),
        // With this epsilon an update is nearly proportional to the gradient, instead of to its sign.
        // With this beta1 the gradients of both steps have nearly equal weight.
        adam_(parameters_, {.beta1 = 0.25F, .epsilon = 1}),
        training_step_(model.network, parameters_, &adam_, data_),
        forward_pass_(model.network, parameters_, data_) {
    data_.loss_weights.upload(std::vector<float>(data_.loss_weights.size(), 1));
    adam_.set_learning_rate(0.005);
  }

  /// Runs a training step and returns the updated network's output. Each `step_index` has different inputs and targets,
  /// so that stale memory cannot contain the expected values.
  std::vector<float> run_step(size_t step_index) {
    uint64_t key = step_index;
    for (Buffer<float>* buffer : {&data_.node_inputs, &data_.edge_inputs, &data_.outputs}) {
      key = derive_key(key, 0);
      std::vector<float> values(buffer->size());
      const size_t period = values.size() / copy_count_;
      for (size_t index = 0; index < values.size(); ++index) {
        values[index] = index < period ? sample_normal(derive_key(key, index)) : values[index - period];
      }
      buffer->upload(values);
    }
    training_step_.run();
    forward_pass_.run();
    return data_.outputs.to_vector();
  }

  NamedArrays compute_weight_updates() const {
    NamedArrays updates = parameters_.values();
    for (auto& [name, array] : updates) {
      std::ranges::transform(array.values, model_.weights.at(name).values, array.values.begin(), std::minus());
    }
    return updates;
  }

 private:
  const SelfCheckModel& model_;
  int copy_count_;
  Parameters parameters_;
  DeviceGraph graph_;
  NetworkData data_;
  Adam adam_;
  TrainingStep training_step_;
  ForwardPass forward_pass_;
};

/// Returns the maximum RMS error of any row of `row_length` values, relative to the RMS of `expected`. `actual`
/// contains one or more copies of `expected`.
double compute_max_row_error(std::span<const float> actual, std::span<const float> expected, size_t row_length) {
  double max_row_squares = 0;
  for (size_t row_offset = 0; row_offset < actual.size(); row_offset += row_length) {
    const std::span expected_row = expected.subspan(row_offset % expected.size(), row_length);
    double row_squares = 0;
    for (size_t col = 0; col < row_length; ++col)
      row_squares += std::pow(actual[row_offset + col] - expected_row[col], 2);
    if (std::isnan(row_squares)) return INFINITY;
    max_row_squares = std::max(max_row_squares, row_squares);
  }
  double expected_squares = 0;
  for (const double value : expected) expected_squares += value * value;
  const size_t row_count = expected.size() / row_length;
  return std::sqrt(max_row_squares * static_cast<double>(row_count) / expected_squares);
}

struct SelfCheckReference {
  std::array<std::vector<float>, kSelfCheckStepNames.size()> outputs;
  NamedArrays weight_updates;
};

SelfCheckReference compute_cpu_reference(const SelfCheckModel& model) {
  CpuBackend cpu(1);
  SelfCheckTraining training(cpu, model, 1);
  SelfCheckReference reference;
  for (size_t step = 0; step < reference.outputs.size(); ++step) reference.outputs[step] = training.run_step(step);
  reference.weight_updates = training.compute_weight_updates();
  return reference;
}

void compare_with_reference(Backend& gpu, const SelfCheckModel& model,
                            const std::shared_future<SelfCheckReference>& reference,
                            std::vector<SelfCheckComparison>& comparisons) {
  const NetworkConfig& config = model.network.config();
  const auto add_comparison = [&](std::string_view quantity, double error) {
    const std::string_view activation = kActivationNames[static_cast<size_t>(config.activation)];
    comparisons.push_back(
        {fmt::format("{} at width {} with {}", quantity, config.width, activation), error, model.tolerance});
    if (error <= model.tolerance) return;
    throw DeviceFault("{} has a relative error of {:.2g} against the CPU, and the tolerance is {}",
                      comparisons.back().quantity, error, model.tolerance);
  };
  SelfCheckTraining training(gpu, model, kSelfCheckCopyCount);
  for (size_t step = 0; step < kSelfCheckStepNames.size(); ++step) {
    const std::vector<float> output = training.run_step(step);
    add_comparison(fmt::format("the output after the {} step", kSelfCheckStepNames[step]),
                   compute_max_row_error(output, reference.get().outputs[step], kSelfCheckOutputCount));
  }
  for (const auto& [name, update] : training.compute_weight_updates()) {
    const std::vector<float>& expected = reference.get().weight_updates.at(name).values;
    add_comparison("the update of " + name, compute_max_row_error(update.values, expected, expected.size()));
  }
}

}  // namespace

std::vector<SelfCheckComparison> run_gpu_self_check(const CudaOptions& options) {
  const std::vector<SelfCheckModel> models(kSelfCheckCases.begin(), kSelfCheckCases.end());
  // Other threads compute the references while this one loads the kernels and runs them.
  std::vector<std::shared_future<SelfCheckReference>> references;
  references.reserve(models.size());
  for (const SelfCheckModel& model : models)
    references.emplace_back(std::async(compute_cpu_reference, std::cref(model)));

  CudaOptions limited_options = options;
  limited_options.max_sm_count = kSelfCheckMultiprocessorCount;
  const std::unique_ptr<Backend> gpu = open_cuda_backend(limited_options);
  std::vector<SelfCheckComparison> comparisons;
  for (size_t index = 0; index < models.size(); ++index) {
    compare_with_reference(*gpu, models[index], references[index], comparisons);
  }
  return comparisons;
}

}  // namespace gnnengine
