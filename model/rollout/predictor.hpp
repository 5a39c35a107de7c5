// Inference with a trained model on one backend.
#pragma once

#include <functional>
#include <span>

#include "model/rollout/batch_stepper.hpp"

namespace gnnengine {

/// `model` must outlive the predictor.
class Predictor {
 public:
  /// Receives the state of case `case_index` at `step` as [member, cell, channel]. Step 0 is the initial state.
  using StateCallback = std::function<void(size_t case_index, int step, std::span<const float> state)>;

  Predictor(Backend& backend, const Model& model);
  Predictor(const Predictor&) = delete;
  Predictor& operator=(const Predictor&) = delete;

  Backend& backend() const { return backend_; }
  const Model& model() const { return model_; }
  /// Returns the stepper that `roll_out` uses.
  BatchStepper& get_stepper() { return stepper_; }

  /// Rolls out `inputs` as one batch and calls `consume_state` for the steps in `steps` only.
  void roll_out(std::span<RolloutInput* const> inputs, StepRange steps, const StateCallback& consume_state);
  /// Rolls out `cases` as one batch and calls `consume_state` for every step from 0 to `step_count`.
  void roll_out(std::span<const SimulationCase> cases, int step_count, const StateCallback& consume_state);

 private:
  friend class SingleCaseStepper;

  Backend& backend_;
  const Model& model_;
  Network network_;
  Parameters parameters_;
  BatchStepper stepper_;
};

/// Steps a single case, whose state is the entire batch state (no padding). `predictor` must outlive the stepper.
class SingleCaseStepper : public BatchStepper {
 public:
  SingleCaseStepper(Predictor& predictor, const SimulationCase& simulation_case);
};

}  // namespace gnnengine
