#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model.hpp"

namespace gnnengine {

/// Returns the fields of kind PatchInput that carry the boundary conditions of `data` to the network: the face values
/// of each condition that is not zero throughout, and the mean of each that varies between runs or in time.
std::vector<FieldSpec> choose_patch_inputs(const ModelDefinition& model, const DataSet& data);

/// Adds the inflow of the volume fraction to the fields of a model that has patch inputs.
void add_inflow_input(ModelDefinition& model);

}  // namespace gnnengine
