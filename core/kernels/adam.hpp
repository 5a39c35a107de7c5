// Adam kernels over the flat parameter array. The optimiser state stays on the device, so a step needs no host
// synchronisation.
#pragma once

#include <cmath>

#include "core/kernels/basic.hpp"

namespace gnnengine::kernels {

struct AdamSettings {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0.0F;       ///< Decoupled weight decay, applied to weight matrices only.
  float clip_norm = 0.0F;          ///< Maximum gradient norm; zero disables clipping.
  float averaged_fraction = 0.0F;  ///< Weight averaging covers about this final fraction of the steps.
  bool muon = false;               ///< Whether weight matrices are updated by Muon instead of Adam.
};

struct AdamState {
  Pair<double> gradient_squares{};
  double loss_sum = 0;  ///< Sum over the steps that were not skipped.
  int64_t steps = 0;
  int64_t skipped_steps = 0;
  int64_t last_skipped_step = 0;          ///< One-based index among all steps, including skipped ones.
  int64_t consecutive_skipped_steps = 0;  ///< Length of the skipped sequence that ends at `last_skipped_step`.
  float learning_rate = 0;
  float gradient_scale = 0;  ///< Gradient clipping factor; zero if the step is skipped.
  float first_bias_correction = 0;
  float second_bias_correction = 0;
  float averaging_weight = 0;  ///< Weight of this step's values in the moving average.
};

struct SumOfSquares {
  Matrix values;

  GNN_PORTABLE Pair<double> term(int row, int col) const {
    const double value = values(row, col);
    return {value * value, 0};
  }
};

/// Computes the clipping factor and the bias corrections of a step. Skips the step if the loss or the gradient norm is
/// non-finite or too large.
struct AdamPrepare {
  AdamSettings settings;
  const Pair<double>* loss_totals;
  AdamState* state;

  GNN_PORTABLE void operator()(int /*row*/, int /*col*/) const {
    const double norm = sqrt(state->gradient_squares.first);
    const double loss = compute_weighted_mean(*loss_totals);
    constexpr double kMaxSquarableValue = 1e19;
    if (norm < kMaxSquarableValue && loss < kMaxSquarableValue) {
      const auto step_count = static_cast<double>(++state->steps);
      const bool should_clip = settings.clip_norm > 0 && norm > settings.clip_norm;
      state->loss_sum += loss;
      state->gradient_scale = should_clip ? static_cast<float>(settings.clip_norm / norm) : 1.0F;
      state->first_bias_correction = static_cast<float>(1 / (1 - pow(double{settings.beta1}, step_count)));
      state->second_bias_correction = static_cast<float>(1 / (1 - pow(double{settings.beta2}, step_count)));
      state->averaging_weight = static_cast<float>(1 / fmax(1.0, settings.averaged_fraction * step_count));
    } else {
      const int64_t step_index = state->steps + ++state->skipped_steps;
      state->consecutive_skipped_steps =
          state->last_skipped_step == step_index - 1 ? state->consecutive_skipped_steps + 1 : 1;
      state->last_skipped_step = step_index;
      state->gradient_scale = 0;
    }
  }
};

struct AdamUpdate {
  AdamSettings settings;
  const AdamState* state;
  Matrix values;
  Matrix gradients;
  Matrix first_moments;
  Matrix second_moments;
  int matrix_row_count;
  Matrix matrix_updates;  ///< If present, replaces the Adam update of the weight matrices.
  Matrix averages;        ///< Moving average of `values`; may be absent.

  GNN_PORTABLE bool is_skipped() const { return state->gradient_scale == 0.0F; }

  /// Updates one parameter and returns its new value. Must not be called for a skipped step.
  GNN_PORTABLE float apply(int row, int col) const {
    const bool is_matrix_entry = row < matrix_row_count;
    const float step = is_matrix_entry && matrix_updates ? matrix_updates(row, col) : compute_adam_update(row, col);
    const float decay = is_matrix_entry ? settings.weight_decay : 0.0F;
    const float value = values(row, col) - state->learning_rate * (step + decay * values(row, col));
    values(row, col) = value;
    if (averages) averages(row, col) += state->averaging_weight * (value - averages(row, col));
    return value;
  }

  GNN_PORTABLE float compute_adam_update(int row, int col) const {
    const float gradient = gradients(row, col) * state->gradient_scale;
    const float first_moment = settings.beta1 * first_moments(row, col) + (1 - settings.beta1) * gradient;
    const float second_moment = settings.beta2 * second_moments(row, col) + (1 - settings.beta2) * gradient * gradient;
    first_moments(row, col) = first_moment;
    second_moments(row, col) = second_moment;
    return first_moment * state->first_bias_correction /
           (sqrtf(second_moment * state->second_bias_correction) + settings.epsilon);
  }
};

}  // namespace gnnengine::kernels
