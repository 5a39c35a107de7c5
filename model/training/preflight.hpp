// Checks that run before training loads data or modifies files.
#pragma once

#include "core/runtime/backend.hpp"
#include "model/spec/model_file.hpp"
#include "model/training/training_options.hpp"

namespace gnnengine {

/// Throws if a required option is missing, a value is out of range, or two options exclude each other.
void check_training_options(const TrainingOptions& options);

/// Throws if an output file is one of the inputs, or exists and is not a training output. With `options.resume`,
/// checkpoints are checked by OutputDirectory::find_checkpoint instead, which tolerates a corrupt one.
void check_training_outputs(const TrainingOptions& options);

/// Throws if the output directory contains the results of a previous training run. With `options.resume`, allows the
/// metrics files of a run that was killed before its first checkpoint.
void require_no_previous_training(const TrainingOptions& options);

/// Throws if the parameters and their optimiser state do not fit in memory. `local_rank_count` ranks share host memory.
void check_parameter_memory(const Backend& backend, const Model& model, int local_rank_count);

}  // namespace gnnengine
