// Physical constraints on a time step, such as bounds and conservation laws.
#pragma once

#include <memory>

#include "core/runtime/program.hpp"
#include "model/data/simulation_case.hpp"

namespace gnnengine {

class StepContext;

/// The part of a time step's inputs that belongs to one constraint.
struct ConstraintOperands {
  std::vector<Tensor> tables;  ///< The tables of make_node_tables, for the whole batch.
  int first_output_col;        ///< The first of the constraint's columns in the network's outputs.
};

/// Returns the state of a run at a frame index.
using StateSource = std::function<std::vector<float>(size_t)>;

/// Every hook is optional. Dirichlet conditions are part of every time step, and are fused into its update kernel.
class StepConstraint {
 public:
  virtual ~StepConstraint() = default;

  /// The number of extra network outputs per node.
  virtual int get_output_count() const { return 0; }
  /// The number of extra network inputs per node.
  virtual int get_input_count() const { return 0; }
  /// Narrows the bounds to which the update kernel clamps each channel.
  virtual void restrict_channels(std::span<kernels::Channel> /*channels*/) const {}
  /// Completes or rejects a new case, whose mesh and Dirichlet conditions are set.
  virtual void prepare_case(const Geometry& /*geometry*/, SimulationCase& /*simulation_case*/) const {}
  /// Throws if a solver run from the case's initial state to `last_state` contradicts the constraint.
  virtual void check_trajectory(const SimulationCase& /*simulation_case*/,
                                std::span<const float> /*last_state*/) const {}
  /// Returns whether a solver run with frames at `times` obeys the constraint closely enough to make it a default.
  virtual bool fits_trajectory(const SimulationCase& /*simulation_case*/, std::span<const double> /*times*/,
                               const StateSource& /*read_state*/) const {
    return true;
  }
  /// Returns per-node tables for `record`. Those that only loss terms read may be omitted unless `has_loss`.
  virtual std::vector<Features> make_node_tables(const SimulationCase& /*simulation_case*/, bool /*has_loss*/) const {
    return {};
  }
  /// Records the extra inputs, which are not differentiable. May replace `step.base_state`.
  virtual Tensor record_inputs(StepContext& /*step*/, const ConstraintOperands& /*operands*/) const { return {}; }
  /// Records a correction of `state`, the result of the preceding constraints, and any loss terms. Returns the new
  /// state.
  virtual Tensor record(StepContext& /*step*/, const ConstraintOperands& /*operands*/, Tensor state) const {
    return state;
  }
};

using StepConstraints = std::vector<std::unique_ptr<const StepConstraint>>;

/// Returns the constraints that apply to `model`, which must outlive them, in the order of their application.
/// Defined in model/registry/step_constraints.cpp.
StepConstraints make_step_constraints(const ModelDefinition& model);

}  // namespace gnnengine
