#include <algorithm>

#include "model/rollout/step_context.hpp"
#include "model/two_phase/constraints.hpp"
#include "model/two_phase/liquid.hpp"
#include "model/two_phase/openings.hpp"

namespace gnnengine {

namespace {

class VolumeConservation final : public StepConstraint {
 public:
  explicit VolumeConservation(const ModelDefinition& model) : model_(model) {}

  /// The gain of the outflow.
  int get_output_count() const override { return 1; }

  void prepare_case(const Geometry& geometry, SimulationCase& simulation_case) const override {
    require(
        std::ranges::count(simulation_case.mesh.markers, Marker::inlet) > 0 || !model_.config.geometry ||
            std::ranges::count(model_.config.geometry->boundaries, Marker::inlet) == 0,
        "no cell is an inlet, so no liquid would enter; the run needs a marker field, [boundaries] or a design.toml, "
        "and its inlet must be wider than two cells");
    simulation_case.inlet_faces = simulation_case.mesh.unstructured ? find_openings(model_, simulation_case).inlet_faces
                                                                    : find_inlet_faces(simulation_case.mesh, geometry);
  }

  /// Without an inlet or outlet, conservation would keep a changing volume constant.
  void check_trajectory(const SimulationCase& simulation_case, std::span<const float> last_state) const override {
    const ModelMesh& mesh = simulation_case.mesh;
    const auto is_opening = [](Marker marker) { return marker == Marker::inlet || marker == Marker::outlet; };
    if (std::ranges::any_of(mesh.markers, is_opening)) return;
    const double first_volume = compute_liquid_volume(mesh.view(simulation_case.initial), model_.fields);
    const double last_volume = compute_liquid_volume(mesh.view(last_state), model_.fields);
    constexpr double kMaxRelativeVolumeDrift = 0.05;
    require(std::abs(last_volume - first_volume) <= kMaxRelativeVolumeDrift * first_volume,
            "the liquid volume changes from {:.3g} to {:.3g}, but model.conserve_liquid finds no inlet or outlet; mark "
            "them",
            first_volume, last_volume);
  }

  /// The volume must change by the inflow, minus an outflow that the learnt gain can reach.
  bool fits_trajectory(const SimulationCase& simulation_case, std::span<const double> times,
                       const StateSource& read_state) const override {
    constexpr double kMaxOutflowGain = 10;
    const ModelMesh& mesh = simulation_case.mesh;
    const double first_volume = compute_liquid_volume(mesh.view(simulation_case.initial), model_.fields);
    const auto compute_rates = make_liquid_rate_function(model_, simulation_case);
    LiquidRates rates = compute_rates(simulation_case.initial);
    double inflow = 0;
    double max_outflow = 0;
    for (size_t frame = 1; frame < times.size(); ++frame) {
      const std::vector<float> state = read_state(frame);
      const LiquidRates previous_rates = std::exchange(rates, compute_rates(state));
      const double interval = times[frame] - times[frame - 1];
      inflow += interval * (previous_rates.inflow + rates.inflow) / 2;
      max_outflow += interval * kMaxOutflowGain * std::max(previous_rates.outflow, rates.outflow);
      const double excess = compute_liquid_volume(mesh.view(state), model_.fields) - first_volume - inflow;
      const double tolerance = 0.01 * first_volume + 0.05 * std::abs(inflow);
      const bool is_balanced = excess <= tolerance && excess >= -tolerance - max_outflow;
      if (!is_balanced) return false;
    }
    return true;
  }

  std::vector<Features> make_node_tables(const SimulationCase& simulation_case, bool /*has_loss*/) const override {
    return {tabulate_outflow(model_, simulation_case), tabulate_inlet_areas(simulation_case, model_.time_step)};
  }

  /// Records the correction that conserves liquid volume. The correction is small, so the backward pass treats it as
  /// the identity (straight-through estimator). The volume loss trains only the outflow gain.
  Tensor record(StepContext& step, const ConstraintOperands& operands, Tensor predicted) const override {
    const Tensor outputs = step.outputs;
    const int gain_col = operands.first_output_col;
    using kernels::LiquidSums;
    const int fraction_channel = find_first_channel(model_.fields, Role::volume_fraction);
    const Batch& batch = step.batch;
    const Tensor state = step.state;
    const Tensor target_state = step.target_state;
    const auto make_outflow = [=, cells = operands.tables[0]](const Program& program) {
      return kernels::Outflow{program[cells], program[state], fraction_channel, gain_col};
    };
    const int rate_channel = find_inflow_channel(model_.fields);
    const auto time_step = static_cast<float>(model_.time_step);
    const Tensor inlet_areas = operands.tables[1];
    const Tensor dirichlet_values = step.tables[step.batch.schema().dirichlet_values];
    const int item_count = batch.nodes().item_count;
    const Tensor sums =
        step.tape.program().create_temporary(step.tape.program().get_fixed_extent(item_count * LiquidSums::kRows), 2);
    step.tape.program().add(
        {{state, outputs, predicted, target_state}, {sums}, [=, &batch, &program = step.tape.program()] {
           const int chunk_size = ceil_div(batch.max_node_count(), LiquidSums::kChunkCount);
           program.backend().sum_rows(program[sums].rows, chunk_size,
                                      LiquidSums{batch.nodes(),
                                                 make_outflow(program),
                                                 {program[inlet_areas], rate_channel, time_step},
                                                 program[dirichlet_values],
                                                 program[outputs],
                                                 program[predicted],
                                                 program[target_state],
                                                 program[sums]});
         }});
    const Tensor balances = step.create_per_item_tensor(kernels::kBalanceCols);
    const Tensor errors = target_state ? step.create_per_item_tensor(1) : Tensor{};
    const Tensor weights = target_state ? step.create_per_item_tensor(1) : Tensor{};
    step.tape.program().add(
        {{sums}, {balances, errors, weights}, [=, &program = step.tape.program()] {
           program.backend().for_each(
               program[balances].rows, 1,
               kernels::BalanceLiquid{item_count, program[sums], program[balances], program[errors], program[weights]});
         }});
    const Tensor next_state = step.create_state_tensor();
    step.add_node_kernel({balances, predicted}, {next_state}, [=, &batch](const Program& program) {
      return kernels::AdjustLiquid{batch.nodes(),      program[balances],  fraction_channel, program[dirichlet_values],
                                   program[predicted], program[next_state]};
    });
    step.tape.on_backward(
        next_state,
        [=, &tape = step.tape](Tensor gradient) { tape.copy(gradient, tape.get_gradient_target(predicted)); },
        Tape::Derivative::surrogate);
    if (!target_state) return next_state;

    step.tape.on_backward(
        errors,
        [=, &batch](Tensor gradient) {
          const Tape::GradientTarget gradient_target = step.tape.get_gradient_target(outputs);
          step.add_node_kernel(
              {state, balances, gradient}, {gradient_target.tensor}, [=, &batch](const Program& program) {
                return kernels::OutflowGainGradient{batch.nodes(), make_outflow(program), program[balances],
                                                    program[gradient], gradient_target.resolve(program)};
              });
        },
        Tape::Derivative::surrogate);
    step.loss->add(errors, weights, kVolumeLossWeight);
    return next_state;
  }

 private:
  const ModelDefinition& model_;
};

}  // namespace

std::unique_ptr<StepConstraint> make_volume_conservation(const ModelDefinition& model) {
  return std::make_unique<VolumeConservation>(model);
}

}  // namespace gnnengine
