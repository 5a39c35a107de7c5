#pragma once

#include <optional>

#include "core/optim/muon.hpp"

namespace gnnengine {

/// Linear warm-up to `peak`, followed by a decay to `final`.
struct LearningRateSchedule {
  enum class Decay : uint8_t { cosine, exponential };

  double peak = 1e-3;
  double final = 1e-5;
  double warmup = 0.02;  ///< The warm-up's fraction of the training duration.
  Decay decay = Decay::cosine;

  /// Returns the learning rate at `progress`, which is in [0, 1].
  double evaluate(double progress) const;
};

/// The complete optimiser state and parameter values, for checkpoints.
struct AdamSnapshot {
  kernels::AdamState counters;
  NamedArrays values;
  NamedArrays first_moments;
  NamedArrays second_moments;
  NamedArrays averages;  ///< Empty if weight averaging is disabled.
};

class Adam {
 public:
  Adam(Parameters& parameters, const kernels::AdamSettings& settings, const ProcessGroup* process_group = nullptr);

  void set_learning_rate(double learning_rate);
  /// Updates the parameters from their gradients. `loss_totals` is in device memory; its loss is added to
  /// AdamState::loss_sum.
  void step(const kernels::Pair<double>* loss_totals) {
    prepare(loss_totals);
    update();
  }
  /// The two phases of step(). With several ranks, `muon_updates` must be all-reduced between them.
  void prepare(const kernels::Pair<double>* loss_totals);
  void update();
  /// Absent without Muon.
  Matrix muon_updates() const { return muon_ ? muon_->updates() : Matrix{}; }
  /// This and the following functions synchronise with the device.
  kernels::AdamState state() const { return state_.to_vector().front(); }
  /// Returns the current parameter values if weight averaging is disabled.
  NamedArrays get_averaged_values() const;
  AdamSnapshot create_snapshot() const;
  void restore(const AdamSnapshot& snapshot);

 private:
  Parameters& parameters_;
  kernels::AdamSettings settings_;
  Buffer<kernels::AdamState> state_;
  Buffer<float> first_moments_;
  Buffer<float> second_moments_;
  Buffer<float> averages_;
  std::optional<Muon> muon_;
};

}  // namespace gnnengine
