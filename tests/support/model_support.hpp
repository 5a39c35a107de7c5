// Helpers that run a model on the CPU.
#pragma once

#include "core/cpu/cpu_backend.hpp"
#include "model/data/batch.hpp"
#include "model/rollout/predictor.hpp"
#include "model/rollout/time_step.hpp"
#include "tests/support/support.hpp"

namespace gnnengine::test {

inline NamedArrays make_random_weights(const Model& model) {
  return make_initial_values(Network(model.get_network_config()).parameters(), 3);
}

inline std::vector<std::vector<float>> compute_rollout_states(const Model& model, const SimulationCase& simulation_case,
                                                              int step_count) {
  CpuBackend cpu(1);
  std::vector<std::vector<float>> states;
  Predictor(cpu, model)
      .roll_out({&simulation_case, 1}, step_count,
                [&](size_t /*case_index*/, int /*step*/, std::span<const float> state) {
                  states.emplace_back(state.begin(), state.end());
                });
  return states;
}

/// A training step on the first sample, without an optimiser.
struct GradientProbe {
  GradientProbe(const Model& model, const TrajectoryCache& trajectories)
      : network(model.get_network_config()),
        parameters(cpu, network.parameters(), model.weights),
        simulation_case(cpu, model, *trajectories.get_case(0)),
        batch(cpu, model, {&simulation_case, 1}),
        step(parameters, nullptr, [&](Tape& tape, Loss& loss) {
          record_training_steps(tape, model, network, batch, loss, *make_loss_function(model));
        }) {
    kernels::BatchItem item = simulation_case.make_item(trajectories.runs[0].states.data(), 0);
    item.target_states = item.state;
    final_state.resize(trajectories.runs[0].state_size);
    item.final_state = final_state.data();
    batch.select(std::array{Batch::Entry{&simulation_case, item}});
    batch.collate();
  }

  double compute_loss_sum(const NamedArrays& weights, size_t first_term, size_t end_term) {
    parameters.assign(weights);
    step.run();
    double sum = 0;
    for (size_t term = first_term; term < end_term; ++term) sum += step.loss(term);
    return sum;
  }

  CpuBackend cpu{2};
  Network network;
  Parameters parameters;
  DeviceCase simulation_case;
  Batch batch;
  TrainingStep step;
  std::vector<float> final_state;  ///< Written only if training.rollout_share > 0.
};

}  // namespace gnnengine::test
