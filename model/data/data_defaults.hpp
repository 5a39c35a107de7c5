// The settings of model.preset = "auto", which are chosen from the training data. Explicit settings are kept.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

/// Unless model.preset is explicit, it is automatic for a config that sets none of the network's sizes.
Preset resolve_preset(const Config& config);

/// Chooses training.validation_share and training.validation_end.
void choose_validation_defaults(Config& config, const DataSet& data);

/// Chooses the settings that precede fitting the mesh template.
void choose_training_defaults(Model& model, const DataSet& data);

/// Chooses the settings that depend on the model's mesh.
void choose_network_defaults(Model& model, const DataSet& data);

}  // namespace gnnengine
