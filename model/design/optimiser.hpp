// Derivative-free design optimisation: a Latin hypercube, then COBYLA from its best samples.
#pragma once

#include "model/design/design_space.hpp"
#include "model/design/optimisation_problem.hpp"
#include "model/design/result_subsample.hpp"
#include "model/design/study.hpp"
#include "model/design/sweep.hpp"

namespace gnnengine {

struct OptimiserOptions {
  size_t max_evaluation_count = 400;
  uint64_t seed = 0;
};

struct OptimisationResult {
  DesignResult best;  ///< Named "best". It is also the last row of the study's table.
  size_t trial_count;
  ResultSubsample trials;
};

/// `problem` must have the metrics of `study`. Throws NoFreeDimensionError if `space` is a single design, and Error if
/// no trial is feasible.
OptimisationResult optimise_design(Study& study, const DesignSpace& space, OptimisationProblem& problem,
                                   const OptimiserOptions& options);

/// Returns the best of `candidates`, under its own name. Throws if none is feasible.
OptimisationResult select_best_design(Study& study, const DesignSequence& candidates, OptimisationProblem& problem);

}  // namespace gnnengine
