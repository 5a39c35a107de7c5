// Statistics of field values that a new model needs before the values are rounded to float32.
#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

/// Adds the swirl velocity to `model.fields` if the runs have one, and sets the offsets of fields with large means.
/// Reads the first, middle and last frame of each run.
void survey_fields(Model& model, const DataSet& data);

}  // namespace gnnengine
