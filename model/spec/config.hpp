// The TOML config. docs/reference/config.md describes each key.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/mesh/mirror.hpp"
#include "io/dataset/field_roles.hpp"
#include "model/spec/network_config.hpp"
#include "model/spec/shape_family.hpp"
#include "model/spec/training_settings.hpp"

namespace gnnengine {

inline constexpr int kMaxWallLevel = 14;

/// The source of the settings that a config omits: the training data, or the member initialisers of Config.
enum class Preset : uint8_t { automatic, meshgraphnets };

/// A steady model maps a case to its last frame in one pass. Files up to format version 3 have `automatic`, and are
/// transient.
enum class ModelTask : uint8_t { automatic, transient, steady };

/// The [metrics] table. Boundaries are named like the patches, or else like the markers.
struct MetricSettings {
  std::vector<std::string> walls = {};
  std::vector<std::string> inlets = {};
  std::vector<std::string> outlets = {};
  double viscosity = 0;  ///< 0 if it is unknown.
  std::vector<double> moment_centre = {};
  std::map<std::string, std::vector<double>> probes = {};
  std::map<std::string, std::string> formulas = {};
};

/// The keys of [model] that choose the inputs of the network and the prescribed values.
struct FeatureSettings {
  int wall_point_count = 16;
  bool position_inputs = true;
  bool prescribes_wall_velocity = false;
  std::vector<std::string> run_values = {};
  bool patch_inputs = false;
  std::vector<std::string> periodic_axes = {};
};

/// The keys of [model] that bound predicted fields, by field name.
struct BoundSettings {
  std::map<std::string, double> min_values = {};
  std::map<std::string, double> max_values = {};
};

/// The keys of [model] that switch on model/two_phase.
struct TwoPhaseSettings {
  bool conserve_liquid = false;
  bool interface_density = false;
  bool transport_liquid = false;
};

struct SolverSettings {
  std::vector<std::string> arguments = {};
};

struct Config {
  ImportOptions import_options;
  Boundaries boundaries = kAllFarField;  ///< Used for frames without a marker field.
  MeshSettings mesh;
  NetworkConfig network;  ///< Input and output counts are unset; Model::get_network_config derives them.
  FeatureSettings features;
  BoundSettings bounds;
  TwoPhaseSettings two_phase;
  MetricSettings metrics;
  SolverSettings solver;
  TrainingSettings training;
  std::optional<ShapeFamily> geometry;
  Preset preset = Preset::meshgraphnets;  ///< create_model resolves it unless it is explicit.
  ModelTask task = ModelTask::automatic;  ///< create_model resolves it.
  /// Not a setting: the boundary values that a design study varies, beside the run values.
  std::vector<std::string> boundary_parameters;
  /// The dotted keys that the config text or its base config sets explicitly.
  std::set<std::string> explicit_keys;

  /// Returns `import_options.names`, with an empty name for each role whose key is not in `explicit_keys`.
  decltype(ImportOptions::names) get_explicit_field_names() const;
  std::optional<Mirror> make_mirror(const Domain& domain) const {
    if (training.mirror == MirrorAxis::none) return std::nullopt;
    return Mirror(domain, static_cast<int>(training.mirror));
  }
};

/// Starts from `base` or the defaults, reads `file` unless it is empty, and applies `overrides` of the form key=value.
Config load_config(const std::filesystem::path& file, const std::vector<std::string>& overrides = {},
                   const Config* base = nullptr);
/// Applies the [metrics] table of `file`, unless that is empty. Throws if `file` changes how the model works.
void apply_metric_settings(Config& config, const std::filesystem::path& file);
Config parse_config(std::string_view text);
/// Writes every setting, so that the text keeps its meaning when defaults change.
std::string to_toml(const Config& config);

struct ChangedSetting {
  std::string key;
  std::string old_value;
  std::string new_value;
};
std::vector<ChangedSetting> find_changed_settings(const Config& old_config, const Config& new_config);

}  // namespace gnnengine
