#include "model/rollout/predictor.hpp"

namespace gnnengine {

Predictor::Predictor(Backend& backend, const Model& model)
    : backend_(backend),
      model_(model),
      network_(model.get_network_config()),
      parameters_(backend, network_.parameters(), model.weights),
      stepper_(model, network_, parameters_, BatchStepper::Capacity::reusable) {}

void Predictor::roll_out(std::span<RolloutInput* const> inputs, StepRange steps, const StateCallback& consume_state) {
  stepper_.load(inputs);
  FrameBlock frames;
  do {
    stepper_.queue_frames(steps);
    stepper_.download_frames(frames);
    for (int step = frames.steps.first; step <= frames.steps.last; ++step) {
      for (size_t index = 0; index < inputs.size(); ++index) consume_state(index, step, frames.get_state(index, step));
    }
  } while (frames.steps.last < steps.last);
}

void Predictor::roll_out(std::span<const SimulationCase> cases, int step_count, const StateCallback& consume_state) {
  std::deque<RolloutInput> inputs;
  std::vector<RolloutInput*> input_pointers;
  for (const SimulationCase& simulation_case : cases)
    input_pointers.push_back(&inputs.emplace_back(model_, simulation_case));
  roll_out(input_pointers, {0, step_count}, consume_state);
}

SingleCaseStepper::SingleCaseStepper(Predictor& predictor, const SimulationCase& simulation_case)
    : BatchStepper(predictor.model_, predictor.network_, predictor.parameters_, Capacity::exact) {
  RolloutInput input(predictor.model_, simulation_case);
  load(std::array{&input});
}

}  // namespace gnnengine
