// The benchmark cases.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/network/passes.hpp"
#include "model/spec/model_file.hpp"

namespace gnnengine::bench {

struct CaseSetup {
  Backend& backend;
  const Graph& graph;
  int width;
  int block_count;
  PassOptions training_options;
};

/// A case that is ready to run repeatedly. `run` owns all resources that it uses.
struct PreparedCase {
  std::function<void()> run;
  double flop_count = 0;  ///< Nominal FLOPs per run, excluding recomputation and padding.
  double byte_count = 0;  ///< Minimum memory traffic per run: each operand is read or written once.
};

struct TimedCase {
  std::string name;
  std::function<PreparedCase(const CaseSetup&)> prepare;
};

/// Returns the whole-model cases, followed by the kernels that `backend` supports at `width`.
std::vector<TimedCase> make_timed_cases(const Backend& backend, int width);

/// Samples a design uniformly from the parameter ranges of the model's shape family, with `index` as the seed.
Design make_random_design(const Model& model, size_t index);

/// Times a trained model's full rollout of `copy_count` designs in one batch, from the simulation cases to the
/// downloaded states.
TimedCase make_rollout_case(const std::string& model_path, int copy_count);

}  // namespace gnnengine::bench
