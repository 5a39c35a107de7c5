// A network's forward pass and training step as Programs, shared by training, rollout and the benchmark.
#pragma once

#include <functional>
#include <memory>

#include "core/optim/adam.hpp"
#include "core/runtime/process_group.hpp"
#include "model/network/network.hpp"

namespace gnnengine {

/// The inputs and outputs of a plain network on one graph, as dense device arrays.
struct NetworkData {
  NetworkData(Backend& backend, const NetworkConfig& config, const DeviceGraph& device_graph);

  const DeviceGraph& graph;
  Buffer<float> node_inputs;
  Buffer<float> edge_inputs;
  Buffer<float> outputs;  ///< The result of a forward pass, or the target of a training step.
  Buffer<float> loss_weights;
};

/// The loss terms of a training step. The first term is the reported loss.
class Loss {
 public:
  Loss(Tape& tape, const Buffer<kernels::Pair<double>>& totals, ProcessGroup* process_group = nullptr)
      : tape_(tape), totals_(totals), process_group_(process_group) {}

  /// Adds `loss_weight` times the mean square of `values - target`, weighted by `weights`.
  void add(Tensor values, Tensor weights, float loss_weight, Tensor target = {});
  /// Adds the mean of `values`, weighted by `weights`.
  void add_mean(Tensor values, Tensor weights);
  /// Records the backward pass. Must be called last.
  void backward();

 private:
  kernels::Pair<double>* allocate_term();

  Tape& tape_;
  const Buffer<kernels::Pair<double>>& totals_;
  ProcessGroup* process_group_;
  size_t term_count_ = 0;
};

struct PassOptions {
  bool fuse = true;
  /// Device work at the start of the pass, which is captured and replayed with it.
  std::function<void()> prologue = {};
  /// Bytes for the temporaries of a training step; 0 for 60% of the free device memory.
  size_t memory_budget = 0;
  /// Enables activation checkpointing for every fused MLP, regardless of `memory_budget`.
  bool checkpoint_all_mlps = false;
  /// If not null, the loss and the gradients are all-reduced over its ranks.
  ProcessGroup* process_group = nullptr;
};

class ForwardPass {
 public:
  ForwardPass(Parameters& parameters, const std::function<void(Tape&)>& record, const PassOptions& options = {});
  ForwardPass(const Network& network, Parameters& parameters, const NetworkData& data, const PassOptions& options = {});

  void prepare() { program_.prepare(); }
  void run() { program_.run(); }

 private:
  Program program_;
};

class TrainingStep {
 public:
  /// If `adam` is null, the step only computes the gradients. Activation checkpointing is enabled for the fewest MLPs
  /// that meet the memory budget.
  TrainingStep(Parameters& parameters, Adam* adam, const std::function<void(Tape&, Loss&)>& record,
               const PassOptions& options = {});
  TrainingStep(const Network& network, Parameters& parameters, Adam* adam, const NetworkData& data,
               const PassOptions& options = {});

  void run() { program_->run(); }
  /// Returns a loss term of the last run. Synchronises with the device.
  double loss(size_t term_index = 0) const {
    return kernels::compute_weighted_mean(loss_totals_.to_vector().at(term_index));
  }
  size_t arena_bytes() const { return arena_bytes_; }
  int checkpointed_mlp_count() const { return checkpointed_mlp_count_; }

 private:
  Buffer<kernels::Pair<double>> loss_totals_;
  std::unique_ptr<Program> program_;
  size_t arena_bytes_ = 0;
  int checkpointed_mlp_count_ = 0;
};

}  // namespace gnnengine
