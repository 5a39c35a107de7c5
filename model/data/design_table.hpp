// Reads and validates the designs that a model is to predict.
#pragma once

#include "core/base/callbacks.hpp"
#include "io/dataset/designs.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

/// Calls read_designs with the parameters and the fixed inputs of `model`.
std::vector<NamedDesign> read_design_table(const std::filesystem::path& path, const Model& model);

/// Runs check_design on `thread_count` threads. The error names the first invalid design.
void check_designs(const Model& model, std::span<const NamedDesign> designs, int thread_count,
                   const Callbacks& callbacks);

}  // namespace gnnengine
