// Derives a new model's metadata from its training data.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

/// Returns a model with the fields, time step and mesh template derived from `data`, without normalisation or weights.
Model create_model(const Config& config, const DataSet& data);

/// Opens a data set as `model` reads it: a steady model reads its steady view.
DataSet open_model_data(const ModelDefinition& model, const std::filesystem::path& file);

}  // namespace gnnengine
