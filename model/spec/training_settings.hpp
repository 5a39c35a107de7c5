// The [training] table of a config.
#pragma once

#include <map>

#include "core/mesh/frame.hpp"
#include "core/optim/adam.hpp"

namespace gnnengine {

inline constexpr int kMaxUnrolledSteps = 32;

enum class Optimiser : uint8_t { adam, muon };
enum class LossKind : uint8_t { squared_error, relative_l2, crps };

/// The coordinate axis that the mirror symmetry reverses.
enum class MirrorAxis : uint8_t { x, y, z, none };

/// How a field transforms under reflection.
enum class Parity : uint8_t { scalar, vector, pseudovector };
inline constexpr std::array<std::string_view, 3> kParityKeys{"mirror_scalars", "mirror_vectors",
                                                             "mirror_pseudovectors"};

struct TrainingSettings {
  int step_count = 20000;
  int batch_size = 2;
  Optimiser optimiser = Optimiser::adam;
  LossKind loss = LossKind::squared_error;
  double multiscale_weight = 1;  ///< Of the CRPS of the means on each coarser level.
  double difference_weight = 1;  ///< Of the CRPS of the differences between neighbours.
  LearningRateSchedule learning_rate{.peak = 2e-3};
  double weight_decay = 0.01;
  double clip_norm = 1;
  double noise_std = 0.02;  ///< Standard deviation of the input noise, relative to each channel's.
  std::map<std::string, double> absolute_noise_stds = {};  ///< By field name. Each replaces `noise_std`.
  bool has_boundary_noise = true;
  int unroll_step_count = 1;
  double rollout_fraction = 0;
  int rollout_count = 64;
  int horizon = 0;  ///< Rollout length in time steps; 0 for entire runs.
  MirrorAxis mirror = MirrorAxis::none;
  /// Names of the fields and run values that have each parity, indexed by Parity.
  std::array<std::vector<std::string>, kParityKeys.size()> names_by_parity = {};
  double area_weight = 0;
  std::array<double, kPhysicalStateRoles.size()> field_weights{1, 1, 1, 1};
  double other_weight = 1;
  std::map<std::string, double> loss_weights = {};  ///< By field name. Each replaces the weight of the field's role.
  double total_interface_weight = 0;
  double averaged_fraction = 0;
  int validation_count = 10;
  double validation_fraction = 0;  ///< The fraction of the runs that is held out.
  double validation_end = 1;       ///< The completed fraction of the training at which the held-out runs join it.
  double memory_gib = 0;           ///< Activation memory budget; 0 derives it from the free device memory.
  double data_gib = 0;             ///< Host memory budget for the data; 0 for half of the free host memory.

  /// Returns the number of predictions of each sample.
  int get_member_count() const { return loss == LossKind::crps ? 2 : 1; }
  bool trains_on_held_out_runs() const { return validation_fraction > 0 && validation_end < 1; }
  /// `state_std` is the standard deviation of one component of `field`.
  float get_noise_std(const FieldSpec& field, float state_std) const {
    const auto entry = absolute_noise_stds.find(field.name);
    return entry != absolute_noise_stds.end() ? static_cast<float>(entry->second)
                                              : static_cast<float>(noise_std) * state_std;
  }
  double get_loss_weight(const FieldSpec& field) const {
    if (const auto entry = loss_weights.find(field.name); entry != loss_weights.end()) return entry->second;
    return is_unique(field.role) ? field_weights.at(static_cast<size_t>(field.role)) : other_weight;
  }
};

}  // namespace gnnengine
