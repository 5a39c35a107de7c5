#include "model/rollout/step_context.hpp"
#include "model/two_phase/constraints.hpp"
#include "model/two_phase/interface_area_kernels.hpp"

namespace gnnengine {

namespace {

class InterfaceAreaLoss final : public StepConstraint {
 public:
  explicit InterfaceAreaLoss(const ModelDefinition& model) : model_(model) {}

  std::vector<Features> make_node_tables(const SimulationCase& simulation_case, bool has_loss) const override {
    if (!has_loss) return {};
    Features volumes{1, std::vector<float>(simulation_case.mesh.size())};
    for (size_t node = 0; node < volumes.values.size(); ++node)
      volumes.values[node] = static_cast<float>(simulation_case.mesh.fluid_volume(node));
    return {std::move(volumes)};
  }

  Tensor record(StepContext& step, const ConstraintOperands& operands, Tensor state) const override {
    if (step.loss == nullptr) return state;
    const Tensor predicted = step.predicted;
    using kernels::SurfaceSums;
    const int channel = find_first_channel(model_.fields, Role::interface_density);
    const Batch& batch = step.batch;
    const Tensor target_state = step.target_state;
    const Tensor volumes = operands.tables[0];
    const int item_count = batch.nodes().item_count;
    const Tensor sums = step.tape.program().create_temporary(
        step.tape.program().get_fixed_extent(item_count * SurfaceSums::kChunkCount), 2);
    step.tape.program().add({{predicted, target_state}, {sums}, [=, &batch, &program = step.tape.program()] {
                               const int chunk_size = ceil_div(batch.max_node_count(), SurfaceSums::kChunkCount);
                               program.backend().sum_rows(
                                   program[sums].rows, chunk_size,
                                   SurfaceSums{batch.nodes(), program[volumes], channel, program[predicted],
                                               program[target_state], chunk_size, program[sums]});
                             }});
    const Tensor errors = step.create_per_item_tensor(1);
    const Tensor weights = step.create_per_item_tensor(1);
    const Tensor inverse_target_areas = step.create_per_item_tensor(1);
    step.tape.program().add({{sums}, {errors, weights, inverse_target_areas}, [=, &program = step.tape.program()] {
                               program.backend().for_each(
                                   program[errors].rows, 1,
                                   kernels::SurfaceError{item_count, program[sums], program[errors], program[weights],
                                                         program[inverse_target_areas]});
                             }});
    step.tape.on_backward(errors, [=, &batch, &tape = step.tape](Tensor gradient) {
      const Tape::GradientTarget gradient_target = tape.get_gradient_target(predicted);
      tape.add_elementwise_step({inverse_target_areas, gradient}, gradient_target.tensor,
                                [=, &batch](const Program& program) {
                                  return kernels::SurfaceGradient{batch.nodes(),     program[volumes],
                                                                  channel,           program[inverse_target_areas],
                                                                  program[gradient], gradient_target.resolve(program)};
                                });
    });
    step.loss->add(errors, weights, static_cast<float>(model_.config.training.total_interface_weight));
    return state;
  }

 private:
  const ModelDefinition& model_;
};

}  // namespace

std::unique_ptr<StepConstraint> make_interface_area_loss(const ModelDefinition& model) {
  return std::make_unique<InterfaceAreaLoss>(model);
}

}  // namespace gnnengine
