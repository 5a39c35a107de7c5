#pragma once

#include "io/dataset/data_set.hpp"
#include "model/spec/config.hpp"

namespace gnnengine {

/// Returns the import settings stored in `data`, overridden by `config_file` if that path is not empty. Throws if
/// `config_file` conflicts with the settings of the stored runs.
Config load_append_config(const DataSet& data, const std::filesystem::path& config_file);

}  // namespace gnnengine
