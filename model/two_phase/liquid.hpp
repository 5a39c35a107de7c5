// Liquid volume, inflow and outflow of a simulation case, for model.conserve_liquid.
#pragma once

#include "model/data/simulation_case.hpp"
#include "model/two_phase/liquid_kernels.hpp"

namespace gnnengine {

/// Returns the liquid volume in the entire domain. `fields` must include a volume fraction.
double compute_liquid_volume(const FieldView& state, std::span<const FieldSpec> fields);

/// Returns the channel of the inflow rate that patches prescribe, or -1.
int find_inflow_channel(std::span<const FieldSpec> fields);

/// Liquid volumes per unit of time. The outflow is without the network's gain.
struct LiquidRates {
  double inflow = 0;
  double outflow = 0;
};
/// Returns a function that computes the rates of a state of `simulation_case`. `model` must outlive it.
std::function<LiquidRates(std::vector<float>)> make_liquid_rate_function(const ModelDefinition& model,
                                                                         const SimulationCase& simulation_case);

/// `mesh` must be a tree.
std::vector<InletFace> find_inlet_faces(const ModelMesh& mesh, const Geometry& geometry);

/// Returns the `inlet_areas` table of kernels::Inflow.
Features tabulate_inlet_areas(const SimulationCase& simulation_case, double time_step);

/// Returns the per-cell table whose columns are kernels::LiquidCell.
Features tabulate_outflow(const ModelDefinition& model, const SimulationCase& simulation_case);

}  // namespace gnnengine
