#include "core/optim/adam.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gnnengine {

double LearningRateSchedule::evaluate(double progress) const {
  if (progress < warmup) return peak * progress / warmup;
  const double decay_progress = std::min(1.0, (progress - warmup) / (1 - warmup));
  if (decay == Decay::exponential) return peak * std::pow(final / peak, decay_progress);
  return final + (peak - final) * (1 + std::cos(std::numbers::pi * decay_progress)) / 2;
}

Adam::Adam(Parameters& parameters, const kernels::AdamSettings& settings, const ProcessGroup* process_group)
    : parameters_(parameters), settings_(settings), state_(Buffer<kernels::AdamState>::zeros(parameters.backend(), 1)) {
  const Matrix values = parameters.all_values();
  const size_t size = static_cast<size_t>(values.rows) * values.cols;
  first_moments_ = Buffer<float>::zeros(parameters.backend(), size);
  second_moments_ = Buffer<float>::zeros(parameters.backend(), size);
  if (settings.averaged_fraction > 0) {
    averages_ = Buffer<float>(parameters.backend(), size);
    parameters.backend().copy(averages_.data(), values.data, size * sizeof(float));
  }
  if (settings.muon) muon_.emplace(parameters, process_group);
}

NamedArrays Adam::get_averaged_values() const {
  return averages_.size() > 0 ? parameters_.unflatten(averages_) : parameters_.values();
}

AdamSnapshot Adam::create_snapshot() const {
  return {state(), parameters_.values(), parameters_.unflatten(first_moments_), parameters_.unflatten(second_moments_),
          averages_.size() > 0 ? parameters_.unflatten(averages_) : NamedArrays()};
}

void Adam::restore(const AdamSnapshot& snapshot) {
  state_.upload({&snapshot.counters, 1});
  parameters_.assign(snapshot.values);
  first_moments_.upload(parameters_.flatten(snapshot.first_moments));
  second_moments_.upload(parameters_.flatten(snapshot.second_moments));
  if (averages_.size() > 0) averages_.upload(parameters_.flatten(snapshot.averages));
}

void Adam::set_learning_rate(double learning_rate) {
  const auto value = static_cast<float>(learning_rate);
  parameters_.backend().store<float>(&state_.data()->learning_rate, {&value, 1});
}

void Adam::prepare(const kernels::Pair<double>* loss_totals) {
  Backend& backend = parameters_.backend();
  const Matrix gradients = parameters_.all_gradients();
  backend.reduce_sum(gradients.rows, gradients.cols, kernels::SumOfSquares{gradients},
                     &state_.data()->gradient_squares);
  backend.for_each(1, 1, kernels::AdamPrepare{settings_, loss_totals, state_.data()});
  if (muon_) muon_->compute_updates(state_.data(), Parameters::view_as_matrix(first_moments_));
}

void Adam::update() {
  parameters_.packed().update({settings_, state_.data(), parameters_.all_values(), parameters_.all_gradients(),
                               Parameters::view_as_matrix(first_moments_), Parameters::view_as_matrix(second_moments_),
                               parameters_.matrix_row_count(), muon_updates(), Parameters::view_as_matrix(averages_)});
}

}  // namespace gnnengine
