#pragma once

#include "model/rollout/batch_predictor.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

/// Each consumed step and its state.
using RecordedStates = std::vector<std::pair<int, std::vector<float>>>;

/// Appends its states to `results` when it finishes. A null `simulation_case` skips the rollout.
class RecordingJob : public RolloutJob {
 public:
  RecordingJob(const SimulationCase* simulation_case, std::vector<RecordedStates>& results)
      : simulation_case_(simulation_case), results_(results) {}

  std::optional<SimulationCase> build_case() override {
    return simulation_case_ != nullptr ? std::optional(*simulation_case_) : std::nullopt;
  }
  void consume_state(const SimulationCase& /*simulation_case*/, int step, std::span<const float> state) override {
    states_.emplace_back(step, std::vector(state.begin(), state.end()));
  }
  void finish() override { results_.push_back(std::move(states_)); }

 private:
  const SimulationCase* simulation_case_;
  std::vector<RecordedStates>& results_;
  RecordedStates states_;
};

inline std::vector<RecordedStates> record_rollouts(BatchPredictor& predictor,
                                                   const std::vector<const SimulationCase*>& cases, StepRange steps) {
  std::vector<RecordedStates> results;
  predictor.run_jobs(cases.size(), steps,
                     [&](size_t index) { return std::make_unique<RecordingJob>(cases[index], results); });
  return results;
}

/// A model with every optional part and random weights, and two simulation cases that differ in size and in start time.
struct RolloutProblem {
  RolloutProblem() : model(CoarseProblem(enable_all_parts()).model) {
    model.weights = make_initial_values(Network(model.get_network_config()).parameters(), 8);
    const auto make_case = [&](double bulge, double width) {
      return make_case_from_design(
          model, {{"p1", bulge}, {"p2", -bulge}, {"w", width}, {"weight_upper", 1}, {"weight_lower", 1}});
    };
    small = make_case(0.06, 0.6);
    large = make_case(0.2, 1.5);
    large.start_time = model.time_step;
  }

  Model model;
  SimulationCase small;
  SimulationCase large;
};

}  // namespace gnnengine::test
