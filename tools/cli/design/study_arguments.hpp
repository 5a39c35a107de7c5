#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <vector>
#include "model/device/device.hpp"

namespace gnnengine {

struct StudyArguments {
  std::string model_path;
  std::string config_path;
  std::string base_path;
  std::string candidates_path;
  std::string output_path;
  std::string report_path;
  std::optional<double> time;
  uint64_t seed = 0;
  bool is_seed_only_for_members = false;  ///< Whether --seed was given to a study that samples no designs.
  std::optional<int> member_count;
  bool pools_members = false;  ///< Whether the study reports the distribution over the members of all designs.
  std::vector<int> percentiles;
  bool overwrite = false;
  DeviceRequest device;
};

}  // namespace gnnengine
