// The sign changes of fields and run values under reflection.
#pragma once

#include "model/spec/model_file.hpp"

namespace gnnengine {

/// 1 or -1 for each channel and each run value. All are 1 without training.mirror.
struct MirrorSigns {
  std::vector<float> channels;
  std::vector<float> run_values;
};

/// Throws for a field or run value whose parity is neither implied by its role or name nor declared in the config.
MirrorSigns get_mirror_signs(const Model& model);

}  // namespace gnnengine
