// Writes one directory per design, with design.toml and the solver's arguments, in the layout of a run to import.
#pragma once

#include "core/base/callbacks.hpp"
#include "io/dataset/designs.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine {

struct RunDirectoryExistsError : Error {
  using Error::Error;
};

struct SolverInputOptions {
  std::filesystem::path output_directory;
  std::vector<std::string> parameter_order;  ///< The design parameters, in the order of the solver's arguments.
};

/// Returns the directories, in the order of `designs`. Writes none if a design is invalid or a directory exists.
std::vector<std::filesystem::path> write_solver_inputs(const Model& model, std::span<const NamedDesign> designs,
                                                       const SolverInputOptions& options,
                                                       const Callbacks& callbacks = {});

}  // namespace gnnengine
