#include "model/rollout/time_step.hpp"

#include <algorithm>

#include "model/data/ensemble_kernels.hpp"
#include "model/data/step_constraint.hpp"

namespace gnnengine {

namespace {

// Program steps outlive the StepRecorder, so they capture the program, the batch and plain values, never `this`.
class StepRecorder {
 public:
  StepRecorder(Tape& tape, const Model& model, const Network& network, const Batch& batch, Loss* loss)
      : step_(tape, batch, loss),
        model_(model),
        network_(network),
        network_config_(network.config()),
        constraints_(make_step_constraints(model)),
        has_bounds_(std::ranges::any_of(make_channels(model), [](const kernels::Channel& channel) {
          return std::isfinite(channel.min_value) || std::isfinite(channel.max_value);
        })) {
    step_.state =
        tape.program().wrap_external(batch.state().row(0), batch.node_extent(), network_config_.channel_count());
  }

  Tensor state() const { return step_.state; }

  /// `loss_function` is null outside training.
  void record_step(const LossFunction* loss_function) {
    if (loss_function != nullptr) step_.target_state = load_target_state(step_index_ + 1);
    step_.base_state = step_.state;
    const Tensor node_inputs = record_node_inputs(record_constraint_inputs());
    step_.outputs = network_.record(step_.tape, {step_.batch.schema(), step_.batch.graph().index_maps(), step_.tables,
                                                 node_inputs, record_global_features(node_inputs), record_noise()});
    step_.predicted = record_state_update(step_.outputs);
    if (loss_function != nullptr) loss_function->record(step_);
    step_.state = record_constraints();
    ++step_index_;
  }

  void store_rollout_state() const {
    step_.add_node_kernel(
        {step_.state, step_.target_state}, {},
        [&batch = step_.batch, state = step_.state, target_state = step_.target_state](const Program& program) {
          return kernels::StoreRolloutState{batch.items(), batch.nodes(), batch.channels(), program[state],
                                            program[target_state]};
        });
  }

 private:
  ConstraintOperands make_operands(size_t constraint_index) const {
    ConstraintOperands operands{{}, network_config_.output_count - network_config_.constraint_output_count};
    for (size_t index = 0; index < constraint_index; ++index)
      operands.first_output_col += constraints_[index]->get_output_count();
    for (const int table_index : step_.batch.schema().constraint_tables[constraint_index])
      operands.tables.push_back(step_.tables[table_index]);
    return operands;
  }

  Tensor record_constraint_inputs() {
    Tensor inputs;
    for (size_t index = 0; index < constraints_.size(); ++index) {
      if (const Tensor part = constraints_[index]->record_inputs(step_, make_operands(index)))
        inputs = inputs ? step_.tape.concatenate({inputs, part}) : part;
    }
    return inputs;
  }

  Tensor record_constraints() {
    Tensor state = step_.predicted;
    for (size_t index = 0; index < constraints_.size(); ++index)
      state = constraints_[index]->record(step_, make_operands(index), state);
    return state;
  }

  std::vector<Tensor> record_noise() {
    std::vector<Tensor> noise(network_config_.level_count());
    Program& program = step_.tape.program();
    for (int level = 0; level < network_config_.level_count(); ++level) {
      if (!network_config_.has_noise(level)) continue;
      const int node_set = step_.batch.schema().levels[level].nodes;
      const Tensor output = noise[level] =
          program.create_temporary(step_.batch.graph().extent(node_set), network_config_.noise_input_count,
                                   step_.tape.get_input_layout(network_config_.get_level_width(level)));
      const int stream_index = step_index_ * network_config_.level_count() + level;
      program.add({{}, {output}, [=, &program, &batch = step_.batch] {
                     program.backend().for_each(program[output].rows, 1,
                                                kernels::NoiseInputs{batch.items(), batch.graph().rows(node_set),
                                                                     stream_index, program[output]});
                   }});
    }
    return noise;
  }

  Tensor load_target_state(int step_index) {
    const Tensor output = step_.create_state_tensor();
    step_.add_node_kernel({}, {output}, [&batch = step_.batch, step_index, output](const Program& program) {
      return kernels::CollateTarget{batch.items(), batch.nodes(), step_index, program[output]};
    });
    return output;
  }

  Tensor record_global_features(Tensor node_inputs) {
    if (network_config_.global_feature_count == 0) return {};
    const Tensor shape_features =
        network_config_.shape_embedding ? step_.tables[step_.batch.schema().shape_features] : Tensor{};
    const Tensor output = step_.create_per_item_tensor(network_config_.global_feature_count);
    const auto elapsed_time = static_cast<float>(step_index_ * model_.time_step);
    const auto max_time = static_cast<float>(model_.clock_duration);
    std::array<kernels::GlobalFeatures::ColumnRange, 2> value_cols{};
    if (network_config_.global_values) {
      const int channel_count = network_config_.channel_count();
      const int mean_count = count_channels(model_.get_patch_means());
      const auto run_value_count = static_cast<int>(model_.config.features.run_values.size());
      // The run values are the last static node features.
      const int end_col = channel_count + static_cast<int>(model_.normalisation.nodes.means.size());
      value_cols = {{{channel_count - mean_count, mean_count}, {end_col - run_value_count, run_value_count}}};
    }
    step_.tape.add_elementwise_step({node_inputs}, output, [=, &batch = step_.batch](const Program& program) {
      return kernels::GlobalFeatures{
          batch.items(), batch.nodes(), program[shape_features], program[node_inputs], value_cols,
          elapsed_time,  max_time,      program[output]};
    });
    return output;
  }

  Tensor record_node_inputs(Tensor extra_features) {
    const Tensor state = step_.state;
    const Tensor features = step_.tables[step_.batch.schema().static_node_features];
    const kernels::Channel* channels = step_.batch.channels();
    const Tensor output =
        step_.tape.program().create_temporary(step_.batch.node_extent(), network_config_.node_input_count,
                                              step_.tape.get_input_layout(network_config_.width));
    const int first_patch_channel = network_config_.channel_count() - count_channels(model_.get_patch_inputs());
    const Tensor next_values =
        step_.target_state ? step_.target_state : step_.tables[step_.batch.schema().dirichlet_values];
    step_.add_node_kernel({state, next_values, extra_features}, {output}, [=](const Program& program) {
      return kernels::StateInputs{channels,          program[state],          first_patch_channel, program[next_values],
                                  program[features], program[extra_features], program[output]};
    });
    if (!step_.tape.is_differentiable(state)) return output;
    step_.tape.on_backward(output, [=, &tape = step_.tape](Tensor gradient) {
      const Tape::GradientTarget gradient_target = tape.get_gradient_target(state);
      tape.add_elementwise_step({gradient}, gradient_target.tensor, [=](const Program& program) {
        return kernels::StateInputsGradient{channels, program[gradient], gradient_target.resolve(program)};
      });
    });
    return output;
  }

  Tensor record_state_update(Tensor outputs) {
    const Tensor state = step_.base_state;
    const auto make_update = [=, channels = step_.batch.channels(),
                              has_forget_gate = network_config_.forget_gate](const Program& program) {
      return kernels::StateUpdate{channels, program[state], program[outputs], has_forget_gate};
    };
    const Tensor dirichlet_values = step_.tables[step_.batch.schema().dirichlet_values];
    const Tensor next_state = step_.create_state_tensor();
    const Tensor target_state = step_.target_state;
    const Tensor prescribed = target_state ? step_.tables[step_.batch.schema().prescribed] : Tensor{};
    step_.tape.add_elementwise_step({state, outputs, target_state}, next_state, [=](const Program& program) {
      return kernels::AdvanceState{make_update(program), program[dirichlet_values], program[prescribed],
                                   program[target_state], program[next_state]};
    });
    step_.tape.on_backward(
        next_state,
        [=, step = step_](Tensor gradient) {
          const Tape::GradientTarget state_gradient_target = step.tape.get_gradient_target(state);
          const Tape::GradientTarget output_gradient_target = step.tape.get_gradient_target(outputs);
          step.add_node_kernel({state, outputs, next_state, gradient},
                               {state_gradient_target.tensor, output_gradient_target.tensor},
                               [=](const Program& program) {
                                 return kernels::AdvanceGradient{make_update(program),
                                                                 program[dirichlet_values],
                                                                 program[next_state],
                                                                 program[gradient],
                                                                 state_gradient_target.resolve(program),
                                                                 output_gradient_target.resolve(program)};
                               });
        },
        has_bounds_ ? Tape::Derivative::surrogate : Tape::Derivative::exact);
    return next_state;
  }

  StepContext step_;
  const Model& model_;
  const Network& network_;
  const NetworkConfig& network_config_;
  StepConstraints constraints_;
  bool has_bounds_;  ///< The backward rule of the clamp depends on the gradient's sign, so it is not a true derivative.
  int step_index_ = 0;
};

}  // namespace

void record_rollout_step(Tape& tape, const Model& model, const Network& network, const Batch& batch) {
  StepRecorder recorder(tape, model, network, batch, nullptr);
  recorder.record_step(nullptr);
  tape.copy_out(recorder.state(), batch.state().row(0));
}

void record_training_steps(Tape& tape, const Model& model, const Network& network, const Batch& batch, Loss& loss,
                           const LossFunction& loss_function) {
  StepRecorder recorder(tape, model, network, batch, &loss);
  for (int step = 0; step < model.config.training.unroll_step_count; ++step) recorder.record_step(&loss_function);
  if (model.config.training.rollout_fraction > 0) recorder.store_rollout_state();
  loss.backward();
}

}  // namespace gnnengine
