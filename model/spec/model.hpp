// A surrogate model in host memory.
#pragma once

#include "core/autograd/parameters.hpp"
#include "core/mesh/wall_probes.hpp"
#include "model/spec/config.hpp"

namespace gnnengine {

/// Per-column mean and standard deviation. The network receives (value - mean) / std.
struct FeatureStatistics {
  std::vector<float> means;
  std::vector<float> stds;

  friend bool operator==(const FeatureStatistics&, const FeatureStatistics&) = default;
};

struct Normalisation {
  FeatureStatistics state;
  FeatureStatistics change;  ///< Change of the state over one time step.
  FeatureStatistics nodes;   ///< Static node features derived from the mesh.
  FeatureStatistics edges;
  /// State channels that varied only by round-off in training, in ascending order. A time step leaves them unchanged.
  std::vector<int> constant_channels = {};

  friend bool operator==(const Normalisation&, const Normalisation&) = default;
};

/// The probes that sample the wall coordinates, and the statistics of those coordinates over the training runs.
struct WallEncoding {
  std::vector<Probe> probes;
  std::vector<float> means;
  std::vector<float> cholesky_factor;  ///< Lower triangular, of the covariance matrix.

  friend bool operator==(const WallEncoding&, const WallEncoding&) = default;
};

/// Information needed to reproduce the training. Absent in files before format version 3.
struct Provenance {
  uint64_t seed = 0;
  std::string data_fingerprint = {};
  std::string engine_version = {};
  std::string base_model_fingerprint = {};  ///< The data fingerprint of the model that was fine-tuned.
};

struct Interval {
  double min_value = HUGE_VAL;
  double max_value = -HUGE_VAL;

  void extend(double value) { extend({value, value}); }
  void extend(const Interval& other) {
    min_value = std::min(min_value, other.min_value);
    max_value = std::max(max_value, other.max_value);
  }

  friend bool operator==(const Interval&, const Interval&) = default;
};

/// Keyed by the names that docs/reference/formats.md lists.
using InputRanges = std::map<std::string, Interval>;

/// The training cases as points in a space of descriptors, which model/data/case_descriptors.hpp defines.
struct TrainingCases {
  int descriptor_count = 0;
  std::vector<double> descriptors = {};  ///< [case, descriptor]
  /// The weight of each descriptor's difference in a distance. Neighbouring cases are typically a distance of 1 apart.
  std::vector<double> weights = {};
  double error_scale = 0;  ///< The relative error at a distance of 1, as validation found it; 0 without a validation.

  size_t get_case_count() const { return descriptors.empty() ? 0 : descriptors.size() / descriptor_count; }
};

/// The part of a model that follows from the config and from the layout of the data, before any statistics are fitted.
struct ModelDefinition {
  Config config;
  std::vector<FieldSpec> fields;  ///< The state fields, in channel order.
  std::string fluid_field;        ///< Name of the fluid fraction field in the training data.
  double time_step = 0;
  int trained_step_count = 0;  ///< Time steps in the longest training run.
  /// The time interval that model.clock maps to the range of the network's time input.
  double clock_start = 0;
  double clock_duration = 0;
  MeshTemplate mesh_template;
  Point position_origin = {};  ///< Subtracted from positions before they are rounded to float32.

  bool is_steady() const { return config.task == ModelTask::steady; }
  /// Whether the network predicts `field` without reading it.
  bool is_output_only(const FieldSpec& field) const {
    return field.role == Role::output || (is_steady() && is_predicted(field.role));
  }
  /// Whether the predictions depend on the sizes of the cells only as quadrature weights.
  bool is_mesh_independent() const {
    return mesh_template.is_surface && config.network.block == kAttentionBlockName && config.network.level_count() == 1;
  }
  bool uses_wall_encoding() const { return config.network.wall_edges || config.network.shape_embedding; }
  /// Returns the trailing fields, which are derived from patches.
  std::span<const FieldSpec> get_patch_inputs() const;
  /// Returns the trailing fields of get_patch_inputs() that have one value per case.
  std::span<const FieldSpec> get_patch_means() const;
  /// Throws if a setting requires a field that the state lacks, or another kind of mesh.
  void check_fields() const;
};

/// The network outputs that the step constraints add. Defined with them, in model/data/step_constraint.cpp.
int count_constraint_outputs(const ModelDefinition& model);
int count_constraint_inputs(const ModelDefinition& model);

/// A definition with everything that training fits to the data.
struct Model : ModelDefinition {
  InputRanges ranges;  ///< Of the training data. Empty if the model was first trained before format version 4.
  Normalisation normalisation;
  WallEncoding wall_encoding;  ///< Empty unless uses_wall_encoding().
  TrainingCases cases;         ///< Empty if the model was last trained before format version 4.
  NamedArrays weights;
  Provenance provenance;

  NetworkConfig get_network_config() const;
};

}  // namespace gnnengine
